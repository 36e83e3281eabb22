// Package web has the three pages: the dashboard of a running cluster, the replay of a
// trace, and the playground of a simulated mesh.
//
// The pages are in ui/, as ES modules that the browser runs as they are. Their types are
// in JSDoc comments, which tsc checks. Whatever takes judgement is done here, where Go's
// tests reach it: saying what is wrong, making bytes legible, and laying out graphs. Only
// a replay works out causes in the browser, since it has to run from a file.
//
// Invariants:
//   - Data becomes text nodes and attribute values, never markup. The content security
//     policy holds the pages to that, and lets them load nothing from anywhere else.
//   - A dashboard asks nothing of another member, so it works without a quorum. Only signing in needs one.
//   - While authentication is on, the store permits each request, on the view that answers it.
//   - Only [NewConsole] makes a page that can change a cluster.
//   - What a dashboard sends and draws is bounded, however large the store.
//
// It leaves out history that outlasts the process, which is Prometheus' job.
//
//rules:class free
package web
