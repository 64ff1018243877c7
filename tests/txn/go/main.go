// Transfers from Go, with a client for each goroutine, which moves between threads in the middle of
// its transactions. The WAL is the list of acknowledged xids, and redo is written in Go. Each run of
// the program ends in a kill, and the next checks that every commit is still there.
//
// usage: main DIRECTORY [ACKNOWLEDGED-XID]...
package main

/*
#include <stdlib.h>
#include <slru/txn.h>

extern int redo(void *context, slru_client *client);
*/
import "C"

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	tellers   = 16
	transfers = 40
)

// The rows of one transaction add up to nothing.
type row struct {
	xid    C.uint64_t
	amount int64
}

var (
	acknowledged []C.uint64_t
	rowsLock     sync.Mutex
	rows         []row
	moves        atomic.Uint64 // transactions that ended on another thread than they began on
)

type client struct{ handle *C.slru_client }

func openClient(clog *C.slru_log) client {
	var handle *C.slru_client
	if C.slru_client_open(clog, &handle) < 0 {
		log.Fatal("cannot open a client")
	}
	return client{handle}
}

func (c client) check(result C.int) {
	if result < 0 {
		log.Fatal(C.GoString(&C.slru_client_error(c.handle).message[0]))
	}
}

func (c client) begin() (xid C.uint64_t) {
	c.check(C.slru_txn_begin(c.handle, &xid))
	return xid
}

func (c client) snapshot() (snapshot *C.slru_snapshot) {
	c.check(C.slru_snapshot_take(c.handle, &snapshot))
	return snapshot
}

func (c client) sees(snapshot *C.slru_snapshot, xid C.uint64_t) bool {
	var seen C.bool
	c.check(C.slru_snapshot_sees(snapshot, xid, &seen))
	return bool(seen)
}

//export redo
func redo(context unsafe.Pointer, handle *C.slru_client) C.int {
	for _, xid := range acknowledged {
		client{handle}.check(C.slru_clog_extend(handle, xid))
		client{handle}.check(C.slru_clog_commit(handle, xid, 0))
	}
	return 0
}

func start(directory string) (clog *C.slru_log) {
	var failure C.slru_error
	config := C.slru_config{size: C.sizeof_slru_config, directory: C.CString(directory),
		flags: C.SLRU_CREATE | C.SLRU_MOVABLE_CLIENTS}
	defer C.free(unsafe.Pointer(config.directory))
	if C.slru_txn_open(&config, (*[0]byte)(C.redo), nil, &clog, &failure) < 0 {
		log.Fatal(C.GoString(&failure.message[0]))
	}
	return clog
}

func (c client) audit() {
	snapshot := c.snapshot()
	defer C.slru_snapshot_release(snapshot)
	time.Sleep(50 * time.Microsecond)
	rowsLock.Lock()
	written := rows
	rowsLock.Unlock()
	var total int64
	for _, r := range written {
		if c.sees(snapshot, r.xid) {
			total += r.amount
		}
	}
	if total != 0 {
		log.Fatal("a snapshot adds up to ", total)
	}
}

func (c client) transfer() {
	thread := syscall.Gettid()
	xid := c.begin()
	for _, amount := range []int64{int64(xid), -int64(xid)} {
		rowsLock.Lock()
		rows = append(rows, row{xid, amount})
		rowsLock.Unlock()
		time.Sleep(50 * time.Microsecond)
	}
	c.check(C.slru_txn_precommit(c.handle))
	fmt.Println(xid)
	c.check(C.slru_txn_commit(c.handle, 0))
	if syscall.Gettid() != thread {
		moves.Add(1)
	}
}

func main() {
	for _, argument := range os.Args[2:] {
		xid, err := strconv.ParseUint(argument, 10, 64)
		if err != nil {
			log.Fatal(err)
		}
		acknowledged = append(acknowledged, C.uint64_t(xid))
	}
	clog := start(os.Args[1])
	own := openClient(clog)
	unfinished := own.begin()
	snapshot := own.snapshot()
	for _, xid := range acknowledged {
		if xid >= unfinished || !own.sees(snapshot, xid) {
			log.Fatal("the kill has lost xid ", xid)
		}
	}

	var group sync.WaitGroup
	for i := 0; i < tellers; i++ {
		group.Add(1)
		go func(c client) {
			defer group.Done()
			defer C.slru_client_close(c.handle)
			for j := 0; j < transfers || moves.Load() == 0; j++ {
				c.transfer()
				c.audit()
			}
		}(openClient(clog))
	}
	group.Wait()

	var needed C.uint64_t
	own.check(C.slru_txn_oldest_needed(own.handle, &needed))
	if needed != unfinished {
		log.Fatal("the oldest needed xid is ", needed, " and not ", unfinished)
	}
	log.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL))
}
