package main

/*
#include <stdlib.h>
#include <slru/clog.h>

extern int flushWAL(void *context, uint64_t lsn);
*/
import "C"

import (
	"fmt"
	"log"
	"math/rand"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	goroutines = 64
	xidStride  = 257 // so that pages fill, and are evicted, quickly
)

// The engine. There is one in a process, because the WAL hook has to find it.
var (
	journal *wal
	clog    *C.slru_log
	lastXid atomic.Uint64
	moves   atomic.Uint64 // transactions that ended on another thread than they began on
)

//export flushWAL
func flushWAL(context unsafe.Pointer, lsn C.uint64_t) C.int {
	journal.flush(uint64(lsn))
	return 0
}

type client struct{ handle *C.slru_client }

func openClient() client {
	var handle *C.slru_client
	var failure C.slru_error
	if C.slru_client_open_with_error(clog, &handle, &failure) < 0 {
		log.Fatal(C.GoString(&failure.message[0]))
	}
	return client{handle}
}

func (c client) close() { C.slru_client_close(c.handle) }

func (c client) check(result C.int) C.int {
	if result < 0 {
		log.Fatal(C.GoString(&C.slru_client_error(c.handle).message[0]))
	}
	return result
}

func (c client) expect(xid uint64, wanted C.int) {
	if found := c.check(C.slru_clog_get(c.handle, C.uint64_t(xid))); found != wanted {
		log.Fatalf("xid %d has the status %d, and the WAL says %d", xid, found, wanted)
	}
}

func openLog(directory string, private bool) {
	var config C.slru_config
	var failure C.slru_error
	config.size = C.sizeof_slru_config
	config.directory = C.CString(directory)
	defer C.free(unsafe.Pointer(config.directory))
	config.flags = C.SLRU_CREATE | C.SLRU_RECOVER | C.SLRU_EXCLUSIVE | C.SLRU_MOVABLE_CLIENTS
	if private {
		config.flags |= C.SLRU_PRIVATE
	}
	config.buffers = 8
	config.timeout_ms = 60000
	config.wal_flush = (*[0]byte)(C.flushWAL)
	if C.slru_clog_open(&config, &clog, &failure) < 0 {
		log.Fatal(C.GoString(&failure.message[0]))
	}
}

// recoverLog replays the WAL from the last checkpoint only, and compares the log with all of it.
func recoverLog(records []record) {
	c := openClient()
	defer c.close()
	var redo, last uint64
	committed := map[uint64]bool{}
	for _, r := range records {
		if r.xid > last {
			last = r.xid
		}
		if r.kind == checkpointRecord {
			redo = r.redo
		} else {
			committed[r.xid] = r.kind == commitRecord
		}
	}
	c.check(C.slru_clog_extend(c.handle, C.uint64_t(last+1)))
	for _, r := range records[redo:] {
		if r.kind == commitRecord {
			c.check(C.slru_clog_commit(c.handle, C.uint64_t(r.xid), 0))
		}
	}
	c.check(C.slru_clog_end_recovery(c.handle, 1, C.uint64_t(last+1), nil, 0))
	for xid := uint64(xidStride); xid <= last; xid += xidStride {
		if committed[xid] {
			c.expect(xid, C.SLRU_COMMITTED)
		} else {
			c.expect(xid, C.SLRU_ABORTED)
		}
	}
	lastXid.Store(last)
}

// transact has a client of its own, and yields between calls so that it moves between threads.
func transact(random *rand.Rand) {
	c := openClient()
	defer c.close()
	thread := syscall.Gettid()
	xid := lastXid.Add(xidStride)
	c.check(C.slru_clog_extend(c.handle, C.uint64_t(xid)))
	runtime.Gosched()
	if random.Intn(10) == 0 {
		journal.append(record{kind: abortRecord, xid: xid})
		c.check(C.slru_clog_abort(c.handle, C.uint64_t(xid)))
		c.expect(xid, C.SLRU_ABORTED)
		return
	}
	c.check(C.slru_clog_begin_commit(c.handle, C.uint64_t(xid)))
	lsn := journal.append(record{kind: commitRecord, xid: xid})
	if random.Intn(200) == 0 {
		journal.flush(lsn)
		lsn = 0
	}
	time.Sleep(time.Duration(random.Intn(1000)) * time.Microsecond)
	c.check(C.slru_clog_commit(c.handle, C.uint64_t(xid), C.uint64_t(lsn)))
	c.expect(xid, C.SLRU_COMMITTED)
	if syscall.Gettid() != thread {
		moves.Add(1)
	}
}

func checkpoint() {
	c := openClient()
	defer c.close()
	redo := journal.position()
	c.check(C.slru_checkpoint(c.handle))
	journal.flush(journal.append(record{checkpointRecord, lastXid.Load(), redo}))
}

// runEngine recovers and then, given a seed, works until it is killed. It prints a line after each
// checkpoint.
func runEngine(directory string, private bool, seed int64) {
	var records []record
	openLog(directory+"/log", private) // first, since it waits until the last engine is dead
	journal, records = openWAL(directory + "/wal")
	recoverLog(records)
	if seed == 0 {
		if result := C.slru_close(clog); result < 0 {
			log.Fatal(C.GoString(C.slru_strerror(result)))
		}
		fmt.Println(lastXid.Load() / xidStride)
		return
	}
	for i := int64(0); i < goroutines; i++ {
		go func(random *rand.Rand) {
			for {
				transact(random)
			}
		}(rand.New(rand.NewSource(seed + i)))
	}
	for {
		time.Sleep(10 * time.Millisecond)
		checkpoint()
		fmt.Println(moves.Load())
	}
}
