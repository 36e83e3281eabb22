package clock_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/synod/synod/clock"
)

func ExampleVector() {
	var alice, bob clock.Vector
	question := alice.Tick("alice") // travels with her message
	lunch := bob.Tick("bob")

	bob.Merge(question)
	answer := bob.Tick("bob")

	fmt.Println(question, question.Compare(answer), answer)
	fmt.Println(question, question.Compare(lunch), lunch)
	// Output:
	// {"alice":1} before {"alice":1,"bob":2}
	// {"alice":1} concurrent {"bob":1}
}

func ExampleLamport() {
	var alice, bob clock.Lamport
	alice.Tick()
	question := alice.Tick()

	bob.Merge(question)
	fmt.Println(question, bob.Tick())
	// Output: 2 3
}

func ExampleClock() {
	// This stands for a call to a machine whose clock is an hour ahead.
	askTheTime := func() time.Time { return time.Now().Add(time.Hour) }

	var c clock.Clock
	estimate, err := c.Measure(context.Background(), func(context.Context) (clock.Trip, error) {
		sent := time.Now()
		remote := askTheTime()
		return clock.Trip{Sent: sent, RemoteReceived: remote, RemoteSent: remote, Received: time.Now()}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ahead by", estimate.Offset.Round(time.Minute))
	fmt.Println("corrected by", time.Until(c.Now()).Round(time.Minute))
	// Output:
	// ahead by 1h0m0s
	// corrected by 1h0m0s
}

func ExampleNTP() {
	var c clock.Clock
	estimate, err := c.Measure(context.Background(), clock.NTP("localhost"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("it is", c.Now(), "give or take", estimate.Bound)
}
