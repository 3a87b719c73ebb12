package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"log"
	"maps"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"
)

// A body starts with its message's id and the time at which it was due to be sent.
const stampSize = 16

var properties = map[string]any{"tenant": "eu", "kind": "created"}

// fill writes the stamp, and then incompressible bytes that follow from it.
func fill(body []byte, id uint64, due time.Duration) {
	binary.BigEndian.PutUint64(body, id)
	binary.BigEndian.PutUint64(body[8:], uint64(due))
	noise := rand.NewPCG(id, uint64(due))
	for rest := body[stampSize:]; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, noise.Uint64())
	}
}

func produce(ctx context.Context, sender *amqp.Sender, producer int) {
	body := make([]byte, *size)
	message := amqp.NewMessage(body)
	message.Header = &amqp.MessageHeader{Durable: *transient != 1, Priority: 4}
	message.Properties = &amqp.MessageProperties{}
	message.ApplicationProperties = properties
	inFlight := make(chan amqp.SendReceipt, *window)
	awaitOldest := func() {
		receipt := <-inFlight
		state := must(receipt.Wait(ctx))
		if _, isAccepted := state.(*amqp.StateAccepted); !isAccepted {
			log.Fatalf("a message was not accepted: %v", state)
		}
	}
	start := time.Since(epoch)
	for sequence := range *count {
		if len(inFlight) == *window {
			awaitOldest()
		}
		// Latency counts from when a message was due, so a stall cannot hide itself.
		var due time.Duration
		if *rate > 0 {
			due = start + time.Duration(sequence)*time.Second/time.Duration(*rate)
			sleepUntil(due)
		}
		id := uint64(producer)<<32 | uint64(sequence)
		message.Properties.MessageID = id
		fill(body, id, due)
		if *transient == 1 {
			check(sender.Send(ctx, message, nil))
		} else {
			inFlight <- must(sender.SendWithReceipt(ctx, message, nil))
		}
	}
	for len(inFlight) > 0 {
		awaitOldest()
	}
}

// sleepUntil avoids time.Sleep, which rounds a short wait up to a millisecond.
func sleepUntil(due time.Duration) {
	for left := due - time.Since(epoch); left > 0; left = due - time.Since(epoch) {
		wait := syscall.NsecToTimespec(left.Nanoseconds())
		if err := syscall.Nanosleep(&wait, nil); err != syscall.EINTR {
			check(err)
		}
	}
}

// consume returns the latencies, if the producers are paced.
func consume(ctx context.Context, receiver *amqp.Receiver, total int) (latencies []time.Duration) {
	next, wanted := map[uint32]uint32{}, make([]byte, *size)
	for received := range total {
		message, err := receiver.Receive(ctx, nil)
		if err != nil {
			log.Fatalf("only %d of %d messages came: %v", received, total, err)
		}
		body := message.GetData()
		if len(body) != *size {
			log.Fatalf("a body has %d bytes, not %d", len(body), *size)
		}
		id, due := binary.BigEndian.Uint64(body), time.Duration(binary.BigEndian.Uint64(body[8:]))
		if *rate > 0 {
			latencies = append(latencies, time.Since(epoch)-due)
		}
		producer, sequence := uint32(id>>32), uint32(id)
		if sequence != next[producer] {
			log.Fatalf("lost, repeated or reordered: message %d came in place of %d", sequence, next[producer])
		}
		next[producer]++
		fill(wanted, id, due)
		hasID := message.Properties != nil && message.Properties.MessageID == id
		if !hasID || !bytes.Equal(body, wanted) || !maps.Equal(message.ApplicationProperties, properties) {
			log.Fatalf("message %d of producer %d is damaged", sequence, producer)
		}
		check(receiver.AcceptMessage(ctx, message))
	}
	return latencies
}
