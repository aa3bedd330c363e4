// Calls the server. The token lasts as long as the tab, and is never in an address that is sent.

const KEY = "rawrag-token";
const tabs = new BroadcastChannel(KEY);
const OTHER_TABS_MS = 100;

/** What the server says of itself: its store, limits and defaults. */
export const server = {};

export class Unauthorized extends Error {}

export const setToken = (token) => sessionStorage.setItem(KEY, token);

tabs.onmessage = ({ data }) => {
  const own = sessionStorage.getItem(KEY);
  if (data && !own) setToken(data);
  if (!data && own) tabs.postMessage(own);
};

/** A link that is opened in a new tab gets the token from the tab that it came from. */
export async function connect() {
  if (!sessionStorage.getItem(KEY)) {
    tabs.postMessage("");
    await new Promise((resolve) => setTimeout(resolve, OTHER_TABS_MS));
  }
  if (!server.version) Object.assign(server, await look("server"));
}

export async function post(path, body = {}, signal) {
  const token = sessionStorage.getItem(KEY);
  if (!/^[!-~]+$/.test(token ?? "")) throw new Unauthorized(token ? "That is not a token." : "");
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server doesn't answer. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    sessionStorage.removeItem(KEY);
    throw new Unauthorized("The server refused that token. It may have been restarted.");
  }
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}. Its log says where.`);
}

export const call = async (name, body, signal) => (await post(`v1/${name}`, body, signal)).json();
export const look = async (name, body, signal) => (await post(`inspector/${name}`, body, signal)).json();
