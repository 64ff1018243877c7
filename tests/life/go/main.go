// An engine in Go, to show that libslru needs neither runtime.LockOSThread nor a shim in C.
//
// It has 64 goroutines, a client for each transaction, and a WAL of its own. The program starts
// itself as that engine, kills it, and starts the next at once, which recovers and checks every
// status against the WAL. Every other engine has SLRU_PRIVATE.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"math/rand"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func engineCommand(directory string, private bool, seed int64) *exec.Cmd {
	command := exec.Command(os.Args[0], "-engine", fmt.Sprint("-private=", private),
		fmt.Sprint("-seed=", seed), directory)
	command.Stderr = os.Stderr
	return command
}

// runAndKill lets an engine work until it has checkpointed and moved a client between threads. The
// function that it returns waits for the engine's end.
func runAndKill(directory string, private bool, random *rand.Rand) func() {
	command := engineCommand(directory, private, 1+random.Int63n(1<<40))
	output, err := command.StdoutPipe()
	must(err)
	must(command.Start())
	lines := bufio.NewScanner(output)
	for wanted := 1 + random.Intn(4); wanted > 0; {
		if !lines.Scan() {
			log.Fatal("the engine ended by itself: ", command.Wait())
		}
		if lines.Text() != "0" {
			wanted--
		}
	}
	time.Sleep(time.Duration(random.Intn(15000)) * time.Microsecond)
	must(command.Process.Kill())
	return func() {
		err := command.Wait()
		if command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			log.Fatal("the engine ended before it was killed: ", err)
		}
	}
}

func main() {
	engine := flag.Bool("engine", false, "be the engine")
	private := flag.Bool("private", false, "open the log with SLRU_PRIVATE")
	kills := flag.Int("kills", 20, "how many engines to kill")
	seed := flag.Int64("seed", time.Now().UnixMilli(), "for an engine, 0 only recovers")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("give an empty directory")
	}
	if *engine {
		runEngine(flag.Arg(0), *private, *seed)
		return
	}
	fmt.Printf("# SLRU_TEST_SEED=%d\n", *seed)
	random := rand.New(rand.NewSource(*seed))
	awaitPrevious := func() {}
	for i := 0; i < *kills; i++ {
		await := runAndKill(flag.Arg(0), i%2 == 0, random)
		awaitPrevious()
		awaitPrevious = await
	}
	output, err := engineCommand(flag.Arg(0), false, 0).Output()
	must(err)
	awaitPrevious()
	transactions, err := strconv.Atoi(strings.TrimSpace(string(output)))
	must(err)
	fmt.Printf("%d transactions agree with the WAL after %d kills\n", transactions, *kills)
}
