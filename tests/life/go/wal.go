package main

import (
	"encoding/binary"
	"os"
	"sync"
)

type kind uint64

const (
	commitRecord kind = iota + 1
	abortRecord
	checkpointRecord
)

// A checkpoint's record has the next xid in xid, and the index of the first record to replay in redo.
type record struct {
	kind kind
	xid  uint64
	redo uint64
}

const recordBytes = 24

// A wal keeps records in memory until they are flushed, so a kill loses the rest. An LSN is a number
// of records.
type wal struct {
	mutex   sync.Mutex
	file    *os.File
	pending []byte
	end     uint64
	flushed uint64
}

// openWAL returns the records that the file has whole, and cuts off the rest.
func openWAL(path string) (*wal, []record) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	must(err)
	bytes, err := os.ReadFile(path)
	must(err)
	records := make([]record, len(bytes)/recordBytes)
	for i := range records {
		field := func(n int) uint64 { return binary.LittleEndian.Uint64(bytes[i*recordBytes+n*8:]) }
		records[i] = record{kind(field(0)), field(1), field(2)}
	}
	must(file.Truncate(int64(len(records) * recordBytes)))
	return &wal{file: file, end: uint64(len(records)), flushed: uint64(len(records))}, records
}

func (w *wal) position() uint64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.end
}

func (w *wal) append(r record) uint64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, field := range []uint64{uint64(r.kind), r.xid, r.redo} {
		w.pending = binary.LittleEndian.AppendUint64(w.pending, field)
	}
	w.end++
	return w.end
}

func (w *wal) flush(lsn uint64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if lsn > w.flushed {
		_, err := w.file.Write(w.pending)
		must(err)
		w.pending, w.flushed = w.pending[:0], w.end
	}
}
