// Command sample has a use for each operator. With no argument it prints what each function gives.
package main

import (
	"errors"
	"fmt"
	"os"
)

const big = 1 < 2

type box struct{ n int }

func (b *box) full() bool { return b.n == 3 }

func (b *box) bump() bool { b.n++; return true }

func guarded(b *box) bool { return b != nil && b.full() }

func masked(a, b bool) bool { return a || b }

func effect(a bool, b *box) bool { return a && b.bump() }

func nested(n int) string {
	if n+1 >= 3 && big {
		return "many"
	}
	return "few"
}

func refuse() error { return errors.New("no") }

func calls(b *box) error {
	b.bump()
	b.bump()
	if b.n == 0 {
		panic("no bump")
	}
	return refuse()
}

func spin(b *box) {
	for !b.full() {
		b.bump()
	}
}

var kept [][]byte

func hoard(b *box) {
	for b.n != 1 {
		kept = append(kept, make([]byte, 1<<30))
		b.bump()
	}
}

func main() {
	var idle, busy box
	switch os.Args[len(os.Args)-1] {
	case "spin":
		spin(&busy)
	case "hoard":
		hoard(&busy)
	default:
		effect(false, &idle)
		err := calls(&busy)
		fmt.Println(guarded(nil), masked(true, true), idle.n, nested(2), err, busy.n)
	}
}
