"use strict";

const TAB_KEYS = ["tabState", "query", "variables", "headers"].map((name) => `graphiql:${name}`);
const KEYS_WITH_HEADERS = ["graphiql:tabState", "graphiql:queries", "graphiql:favorites"];
const TOKEN_HEADER = JSON.stringify({ Authorization: "Bearer " }, null, 2);
const container = document.getElementById("graphiql");

function exampleTabs() {
  return JSON.parse(document.getElementById("examples").textContent).map((query) => ({
    query,
    headers: /^mutation /m.test(query) ? TOKEN_HEADER : undefined,
  }));
}

// A link only fills a tab. Running it is left to the reader, for it could be a mutation.
function linkedTab() {
  const link = new URLSearchParams(location.search);
  return link.get("query") && { query: link.get("query"), variables: link.get("variables") ?? undefined };
}

function withoutHeaders(json) {
  const blanked = (key, value) => (key === "headers" ? (/Bearer/.test(value) ? TOKEN_HEADER : undefined) : value);
  return JSON.stringify(JSON.parse(json), blanked);
}

// Headers may hold a token. They outlast a reload in sessionStorage, which ends with the browser's tab, and
// never reach localStorage, which is kept for good.
function createStorage({ keepsTabs }) {
  const kept = (key) => keepsTabs || !TAB_KEYS.includes(key);
  const stored = (key) => (kept(key) ? (sessionStorage.getItem(key) ?? localStorage.getItem(key)) : null);
  // GraphiQL erases its own copy of these as it starts, so a second reload would lose them.
  function activeHeaders() {
    const state = JSON.parse(stored("graphiql:tabState"));
    return state?.tabs[state.activeTabIndex]?.headers ?? null;
  }
  return {
    getItem: (key) => (key === "graphiql:headers" ? activeHeaders() : stored(key)),
    setItem(key, value) {
      if (!kept(key) || key === "graphiql:headers") return;
      if (TAB_KEYS.includes(key)) sessionStorage.setItem(key, value);
      localStorage.setItem(key, KEYS_WITH_HEADERS.includes(key) ? withoutHeaders(value) : value);
    },
    removeItem(key) {
      if (kept(key)) for (const storage of [localStorage, sessionStorage]) storage.removeItem(key);
    },
    clear() {
      for (const storage of [localStorage, sessionStorage]) {
        for (const key of Object.keys(storage)) if (key.startsWith("graphiql:")) storage.removeItem(key);
      }
    },
    get length() {
      return localStorage.length;
    },
  };
}

// Asked of the API, so that it shows whom a request with no token would act as.
async function showAccount() {
  const response = await fetch(location.pathname, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ query: "{ viewer { name } }" }),
  });
  const viewer = (await response.json()).data?.viewer;
  // A private catalog answers nothing to an account that has no role.
  if (viewer || response.status === 403) {
    const link = document.getElementById("account");
    link.textContent = viewer ? `Signed in as ${viewer.name}` : "Signed in, with no role";
    link.href = link.dataset.signedIn;
  }
}

function createFetcher() {
  const url = location.origin + location.pathname;
  const fetcher = GraphiQL.createFetcher({
    url,
    wsClient: graphqlWs.createClient({ url: url.replace(/^http/, "ws") }),
    enableIncrementalDelivery: false,
  });
  // Until a token is pasted after "Bearer", the request goes with the session, if any, and no bad token.
  return (operation, options) => {
    const headers = Object.entries(options?.headers ?? {}).filter(([, value]) => value !== "Bearer ");
    return fetcher(operation, { ...options, headers: Object.fromEntries(headers) });
  };
}

function start() {
  const linked = linkedTab();
  const app = React.createElement(
    GraphiQL,
    {
      fetcher: createFetcher(),
      plugins: [GraphiQLPluginExplorer.explorerPlugin({ showAttribution: false })],
      defaultTabs: linked ? [linked, ...exampleTabs()] : exampleTabs(),
      variables: linked?.variables,
      // Saved tabs would take the place of a link's tab, and a link should not overwrite them either.
      storage: createStorage({ keepsTabs: !linked }),
      shouldPersistHeaders: true,
      defaultEditorToolsVisibility: linked?.variables ? "variables" : "headers",
    },
    React.createElement(GraphiQL.Logo, null, "kernelrank"),
  );
  ReactDOM.createRoot(container).render(app);
}

if (window.GraphiQL && window.GraphiQLPluginExplorer && window.graphqlWs && window.ReactDOM) {
  start();
  showAccount();
} else {
  container.firstElementChild.textContent =
    "GraphiQL's files could not be loaded. To serve them from this address, install npm and start " +
    "`kernelrank serve` once while online. The API itself works: POST a query to this address.";
}
