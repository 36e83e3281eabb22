// Package meshio connects a mesh node to the programs around it. A [Feed] takes
// live readings, as lines or messages, and [Metrics] describes the node to Prometheus.
//
// Invariants:
//   - An input is taken whole or skipped whole, and either is counted.
//   - No number is guessed: "21,5" is skipped, and is neither 21 nor 215.
//   - No input ends a feed, and a flood of bad ones cannot fill a log.
//
// It leaves out units, timestamps and nested JSON. Files of readings are for
// package readings.
//
//rules:class free
package meshio
