// Load runs a workload of `make bench` through go-amqp, on loopback only.
//
// Its flags and its line of JSON are those of the load generator in interop/bench/load. It
// fails if a message is refused, lost, repeated, reordered or damaged.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
)

// A lost last message shows as this time running out.
const timeLimit = 4 * time.Minute

var (
	port      = flag.Int("port", 5672, "the broker's port")
	pid       = flag.Int("pid", 0, "the broker's process, whose CPU time is measured")
	address   = flag.String("address", "", "with {} in it, each producer has a queue and a consumer of its own")
	producers = flag.Int("producers", 1, "connections that send")
	count     = flag.Int("count", 100_000, "messages for each producer")
	size      = flag.Int("size", 128, "bytes in a body")
	window    = flag.Int("window", 1000, "unsettled messages that a producer may have in flight")
	rate      = flag.Int("rate", 0, "messages a second for each producer; 0 is as fast as possible")
	transient = flag.Int("transient", 0, "1 for messages that are not durable, and settled when sent")

	epoch = time.Now()
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("go-load: ")
	flag.Parse()
	if *address == "" || min(*pid, *producers, *count, *window) < 1 || *size < stampSize {
		log.Fatalf("needs --address, --pid, counts over 0, and a --size of at least %d", stampSize)
	}
	// The heap is tiny, so by default the collector would run all the time, on the broker's cores.
	debug.SetGCPercent(800)
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()

	queues, total := 1, *producers**count
	if strings.Contains(*address, "{}") {
		queues = *producers
	}
	var (
		connections []*amqp.Conn
		receivers   []*amqp.Receiver
		jobs        []func()
	)
	newSession := func() *amqp.Session {
		options := &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}
		connection := must(amqp.Dial(ctx, fmt.Sprintf("amqp://127.0.0.1:%d", *port), options))
		connections = append(connections, connection)
		return must(connection.NewSession(ctx, nil))
	}
	mode := amqp.SenderSettleModeUnsettled
	if *transient == 1 {
		mode = amqp.SenderSettleModeSettled
	}
	latenciesByQueue := make([][]time.Duration, queues)
	for index := range *producers {
		queue := strings.ReplaceAll(*address, "{}", strconv.Itoa(index))
		sender := must(newSession().NewSender(ctx, queue, &amqp.SenderOptions{SettlementMode: &mode}))
		jobs = append(jobs, func() { produce(ctx, sender, index) })
		if index < queues {
			options := &amqp.ReceiverOptions{Credit: 2000, RequestedSenderSettleMode: &mode}
			receiver := must(newSession().NewReceiver(ctx, queue, options))
			receivers = append(receivers, receiver)
			jobs = append(jobs, func() { latenciesByQueue[index] = consume(ctx, receiver, total/queues) })
		}
	}

	var running sync.WaitGroup
	start, cpuBefore := time.Now(), brokerCPU()
	for _, job := range jobs {
		running.Go(job)
	}
	running.Wait()
	elapsed := time.Since(start)
	// Work that the broker put off, such as recording settlements, still counts.
	time.Sleep(300 * time.Millisecond)
	cpu := brokerCPU() - cpuBefore
	for _, receiver := range receivers {
		if receiver.Prefetched() != nil {
			log.Fatal("a message came after the last one")
		}
	}
	for _, connection := range connections {
		check(connection.Close())
	}

	latencies := slices.Concat(latenciesByQueue...)
	slices.Sort(latencies)
	check(json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"rate":   float64(total) / elapsed.Seconds(),
		"cpu_us": float64(cpu.Microseconds()) / float64(total),
		"p50_us": percentile(latencies, 50),
		"p99_us": percentile(latencies, 99),
	}))
}

// percentile is in microseconds, and 0 if there are no latencies.
func percentile(sorted []time.Duration, percent int) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return float64(sorted[len(sorted)*percent/100].Microseconds())
}

// brokerCPU is the user and system time of all the broker's threads.
func brokerCPU() time.Duration {
	const tick = 10 * time.Millisecond
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", *pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * tick
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
