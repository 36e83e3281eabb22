package dataflow

import "slices"

// A fifo is a queue that keeps its memory.
type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) len() int { return len(f.items) - f.head }

// all returns the items, oldest first. They are good until the next change.
func (f *fifo[T]) all() []T { return f.items[f.head:] }

func (f *fifo[T]) push(item T) {
	if len(f.items) == cap(f.items) && f.head > f.len() {
		f.items, f.head = slices.Delete(f.items, 0, f.head), 0
	}
	f.items = append(f.items, item)
}

func (f *fifo[T]) pop() (item T) {
	item, f.items[f.head] = f.items[f.head], item
	if f.head++; f.head == len(f.items) {
		f.items, f.head = f.items[:0], 0
	}
	return item
}

// remove drops the oldest item that matches.
func (f *fifo[T]) remove(matches func(T) bool) {
	switch i := slices.IndexFunc(f.all(), matches); {
	case i == 0:
		f.pop()
	case i > 0:
		f.items = slices.Delete(f.items, f.head+i, f.head+i+1)
	}
}
