// Package chart draws how an error falls with time, as PNG or SVG. The benchmarks
// draw their own charts on the same page.
//
// Its fonts are compiled in, so a chart needs nothing of the machine that draws it.
// It knows no protocol, and leaves the wording to its caller.
//
//rules:class free
package chart
