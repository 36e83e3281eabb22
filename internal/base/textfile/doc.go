// Package textfile reads the files that people write by hand or save from a
// spreadsheet, so that every reader of such a file sees the same text.
//
// It guesses no encoding: a file is UTF-8 unless a byte order mark says UTF-16.
//
//rules:class free
package textfile
