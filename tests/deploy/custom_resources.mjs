// Checks the JSON list on stdin against the schemas of KEDA and the Prometheus Operator.
import { readFileSync } from "node:fs";

const packages = { "keda.sh": "keda", "monitoring.coreos.com": "prometheus-operator" };
const installed = "../../.tools/node_modules/@kubernetes-models";

// The schemas let unknown fields pass. A field that its validator never reads is one.
function watched(value, path, unread) {
  if (typeof value !== "object" || value === null) return value;
  const copy = Array.isArray(value) ? [] : {};
  for (const key of Object.keys(value)) {
    unread.add(`${path}.${key}`);
    copy[key] = watched(value[key], `${path}.${key}`, unread);
  }
  return new Proxy(copy, { get: (target, key) => (unread.delete(`${path}.${String(key)}`), target[key]) });
}

for (const resource of JSON.parse(readFileSync(0, "utf8"))) {
  const { apiVersion, kind } = resource;
  const models = await import(`${installed}/${packages[apiVersion.split("/")[0]]}/${apiVersion}/${kind}.js`);
  const unread = new Set();
  new models[kind]().validate.call(watched(resource, kind, unread));
  if (unread.size) throw new Error(`unknown fields: ${[...unread].join(", ")}`);
  console.log(kind);
}
