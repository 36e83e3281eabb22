// Package flow averages by Flow Updating (Jesus, Baquero and Almeida, 2009).
//
// No node gives its reading away. It keeps, for each neighbour, the flow that it
// has sent there in all, and its estimate is its reading less its flows. Each round
// it averages its own and its neighbours' estimates, and sets each flow so that the
// neighbour would come to that average. The neighbour takes the opposite flow.
//
// Invariants:
//   - Once the two ends of each link have opposite flows, the estimates add up to
//     the readings. Messages carry whole flows, so a lost one loses nothing, and
//     forgetting a link's flow undoes all that went over it.
//   - Weight times value, and weight, are averaged side by side, and the mean is
//     their ratio. A relay puts in nothing of either.
//
// Beyond the paper, the ends of a link are made to agree on its flow, a node
// falls silent when there is nothing to gain, and a quantity that nobody reads
// any more is forgotten.
//
// It leaves out sums, counts and extremes, and exactness: estimates approach the
// mean, the more slowly the longer the network, and may overshoot on the way.
//
// A node keeps an eighth of its own flow when it takes its neighbour's, or two ends whose messages
// cross would swap flows for ever. It falls silent when it agrees with its neighbours to one part in a
// billion. It is settled when all nodes within 32 hops agree to one part in a million, which on a much
// longer network is evidence and not proof.
//
//rules:class pure
package flow
