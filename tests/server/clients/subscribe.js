import { createClient as createSseClient } from "graphql-sse";
import { createClient as createSocketClient } from "graphql-ws";
import WebSocket from "ws";

const [library, url, run, token, after] = process.argv.slice(2);
const credentials = { Authorization: `Bearer ${token}` };
const client =
  library === "graphql-ws"
    ? createSocketClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, connectionParams: credentials })
    : createSseClient({ url, headers: credentials });

const events = client.iterate({
  query: "subscription($after: String) { events(after: $after) { kind run { digest } } }",
  variables: { after },
});
const event = events.next();
const answers = [];
for await (const { data } of client.iterate({
  query: 'mutation($run: String!) { runRetract(run: $run, reason: "A test.") { userErrors { code } } }',
  variables: { run },
})) {
  answers.push(data.runRetract);
}
console.log(JSON.stringify({ answers, event: (await event).value.data.events }));
await events.return();
await client.dispose();
