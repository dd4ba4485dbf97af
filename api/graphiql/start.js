"use strict";

const TAB_KEYS = ["tabState", "query", "variables", "headers"].map((name) => `graphiql:${name}`);
const HISTORY_KEYS = ["graphiql:queries", "graphiql:favorites"];
const TOKEN_HEADER = JSON.stringify({ Authorization: "Bearer " }, null, 2);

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
  return JSON.stringify(JSON.parse(json), (key, value) => (key === "headers" ? undefined : value));
}

// GraphiQL's history would keep each request's headers, and so the token, in the browser for good.
function createStorage({ keepsTabs }) {
  const kept = (key) => keepsTabs || !TAB_KEYS.includes(key);
  return {
    getItem: (key) => (kept(key) ? localStorage.getItem(key) : null),
    setItem(key, value) {
      if (kept(key)) localStorage.setItem(key, HISTORY_KEYS.includes(key) ? withoutHeaders(value) : value);
    },
    removeItem(key) {
      if (kept(key)) localStorage.removeItem(key);
    },
    clear() {
      for (const key of Object.keys(localStorage)) if (key.startsWith("graphiql:")) localStorage.removeItem(key);
    },
    get length() {
      return localStorage.length;
    },
  };
}

function createFetcher() {
  const url = location.origin + location.pathname;
  const fetcher = GraphiQL.createFetcher({
    url,
    wsClient: graphqlWs.createClient({ url: url.replace(/^http/, "ws") }),
    enableIncrementalDelivery: false,
  });
  // Until a token is pasted after "Bearer", the request is anonymous and not one with a bad token.
  return (operation, options) => {
    const headers = Object.entries(options?.headers ?? {}).filter(([, value]) => value !== "Bearer ");
    return fetcher(operation, { ...options, headers: Object.fromEntries(headers) });
  };
}

function start(container) {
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
      defaultEditorToolsVisibility: linked?.variables ? "variables" : "headers",
    },
    React.createElement(GraphiQL.Logo, null, "kernelrank"),
  );
  ReactDOM.createRoot(container).render(app);
}

const container = document.getElementById("graphiql");
if (window.GraphiQL && window.GraphiQLPluginExplorer && window.graphqlWs && window.ReactDOM) {
  start(container);
} else {
  container.firstElementChild.textContent =
    "GraphiQL's files could not be loaded. To serve them from this address, install npm and start " +
    "`kernelrank serve` once while online. The API itself works: POST a query to this address.";
}
