"use strict";

const TAB_KEYS = ["tabState", "query", "variables", "headers"].map((name) => `graphiql:${name}`);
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

// Saved tabs would take the place of a link's tab, and a link should not overwrite them either.
function storageWithoutTabs() {
  return {
    getItem: (key) => (TAB_KEYS.includes(key) ? null : localStorage.getItem(key)),
    setItem: (key, value) => TAB_KEYS.includes(key) || localStorage.setItem(key, value),
    removeItem: (key) => TAB_KEYS.includes(key) || localStorage.removeItem(key),
    clear() {},
    length: 0,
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
      storage: linked ? storageWithoutTabs() : undefined,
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
