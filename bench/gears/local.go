package gears

import (
	"context"
	"errors"

	"github.com/synod/synod/gear"
)

var counter = gear.NewKey[int]("counter")

// alone runs a program on one node with the default settings.
func alone(ctx context.Context, program func(*gear.Node) error) error {
	return gear.RunTree(ctx, 1, 1, gear.Config{}, program)
}

func fireStanding(ctx context.Context, steps int, w *stopwatch) error {
	return alone(ctx, func(n *gear.Node) error {
		var left int
		w.start()
		return errors.Join(counter.Put(n, steps), n.Serve("step", func(r *gear.Run) error {
			if left == 1 {
				w.stop()
				return nil
			}
			return counter.Put(r, left-1)
		}, counter.Take(&left)))
	})
}

func fireChain(ctx context.Context, steps int, w *stopwatch) error {
	return alone(ctx, func(n *gear.Node) error {
		var left int
		var step func(*gear.Run) error
		step = func(r *gear.Run) error {
			if left == 1 {
				w.stop()
				return nil
			}
			return errors.Join(counter.Put(r, left-1), r.Setup("step", step, counter.Take(&left)))
		}
		w.start()
		return errors.Join(counter.Put(n, steps), n.Setup("step", step, counter.Take(&left)))
	})
}

func fireFromOutside(ctx context.Context, steps int, w *stopwatch) error {
	return alone(ctx, func(n *gear.Node) error {
		var got int
		w.start()
		err := n.Serve("step", func(*gear.Run) error {
			if got == 1 {
				w.stop()
			}
			return nil
		}, counter.Take(&got))
		for left := steps; left > 0 && err == nil; left-- {
			err = counter.Put(n, left)
		}
		return err
	})
}
