// Signing in to a dashboard and out of it. Both load the page anew, so that nothing is left of what it held.

import { complain, keepSession, post } from "./api.js";
import { byId, control, html, update } from "./dom.js";

/** @param {string} secret of the new session, or "" for none */
function restart(secret) {
  keepSession(secret);
  location.reload();
}

/** @param {boolean} shown whether the page has shown anything of the cluster */
export function askToSignIn(shown) {
  if (shown) return restart("");
  keepSession("");
  document.title = "Sign in · Synod";
  document.body.classList.add("signed-out");
  byId("sign-in").hidden = false;
  byId("user").focus();
}

/** @param {string | undefined} user */
export function showUser(user) {
  byId("account").hidden = !user;
  update(byId("signed-in"), html("b", {}, user));
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const given = { user: control("user").value, password: control("password").value };
  control("password").value = "";
  complain();
  post(given, "sign-in").then(restart, (error) => {
    complain(error);
    byId("password").focus();
  });
});
byId("sign-out").addEventListener("click", () => {
  const leave = () => restart("");
  post({}, "sign-out").then(leave, leave);
});
