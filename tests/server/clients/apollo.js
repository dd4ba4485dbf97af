import { createHash } from "node:crypto";
import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";

const [uri, run, token] = process.argv.slice(2);
const requests = [];

function recordingFetch(url, options) {
  const hasQuery = new URL(url).searchParams.has("query") || "query" in JSON.parse(options.body ?? "{}");
  requests.push(`${options.method} ${hasQuery ? "query" : "hash"}`);
  return fetch(url, options);
}

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const client = new ApolloClient({
  cache: new InMemoryCache(),
  link: new PersistedQueryLink({ sha256, useGETForHashedQueries: true }).concat(
    new HttpLink({ uri, fetch: recordingFetch }),
  ),
});

async function rank() {
  const query = gql`query Apollo($run: String!) { run(ref: $run) { id rank } }`;
  const { data } = await client.query({ query, variables: { run }, fetchPolicy: "network-only" });
  return data.run.rank;
}

const ranks = [await rank(), await rank()];
await client.mutate({
  mutation: gql`mutation Retract($run: String!) { runRetract(run: $run, reason: "A test.") { run { id } } }`,
  variables: { run },
  context: { headers: { authorization: `Bearer ${token}` } },
});
ranks.push(await rank());
console.log(JSON.stringify({ ranks, requests }));
