import { auditServer } from "graphql-http";

const results = await auditServer({ url: process.argv[2] });
const failed = results.filter(({ status }) => status !== "ok").map(({ name, reason }) => `${name}: ${reason}`);
console.log(JSON.stringify({ passed: results.length - failed.length, failed }));
