// Package node runs the binary that AMQP10_BIN names, for one test.
package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var listening = regexp.MustCompile(`listening.*(127\.0\.0\.1:\d+)\D`)

// Node is one `amqp10 serve` process with its own port and data directory.
type Node struct {
	// URL is where the node listens. It picks its port, and keeps it over a restart.
	URL     string
	address string
	t       *testing.T
	folder  string
	flags   []string
	process *exec.Cmd
}

// Start starts a node that ends with the test. The flags are added to those of `amqp10 serve`.
func Start(t *testing.T, flags ...string) *Node {
	node := &Node{address: "127.0.0.1:0", t: t, folder: t.TempDir(), flags: flags}
	t.Cleanup(func() {
		node.kill()
		if t.Failed() {
			t.Logf("the node's log:\n%s", node.log())
		}
	})
	node.serve()
	return node
}

// CrashAndRestart sends SIGKILL, and starts the node again on the same data.
func (n *Node) CrashAndRestart() {
	n.kill()
	n.serve()
}

func (n *Node) serve() {
	binary := os.Getenv("AMQP10_BIN")
	require.NotEmpty(n.t, binary, "set AMQP10_BIN to the node's binary")
	log, err := os.Create(filepath.Join(n.folder, "node.log"))
	require.NoError(n.t, err)
	defer log.Close()

	data := filepath.Join(n.folder, "data")
	process := exec.Command(binary, "serve", "--data-dir", data, "--listen", n.address, "--http", "off")
	process.Args = append(process.Args, n.flags...)
	process.Stdout, process.Stderr = log, log
	require.NoError(n.t, process.Start())
	n.process = process

	started := func() bool { return listening.Match(n.log()) }
	require.Eventually(n.t, started, 20*time.Second, 5*time.Millisecond, "the node did not start")
	n.address = string(listening.FindSubmatch(n.log())[1])
	n.URL = "amqp://" + n.address
}

func (n *Node) kill() {
	if n.process != nil {
		_ = n.process.Process.Kill()
		_ = n.process.Wait()
	}
}

func (n *Node) log() []byte {
	log, _ := os.ReadFile(filepath.Join(n.folder, "node.log"))
	return log
}
