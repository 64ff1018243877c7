//! Transfers from Rust, through the bindings that docs/linking.md makes. Clients pass from thread to
//! thread in the middle of their transactions. Each run of the program ends in a kill, and the next
//! checks that every commit that was acknowledged is still there.
//!
//! usage: main DIRECTORY [ACKNOWLEDGED-XID]...

#[allow(non_camel_case_types, non_upper_case_globals, dead_code)]
mod slru {
    include!(env!("SLRU_BINDINGS"));
}

use slru::*;
use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::{env, mem, ptr, thread};

const TELLERS: usize = 4;
const TRANSFERS: usize = 150;

struct Client(*mut slru_client);
unsafe impl Send for Client {} // the log has SLRU_MOVABLE_CLIENTS

struct Snapshot<'a>(*mut slru_snapshot, &'a Client);

impl Client {
    fn open(log: *mut slru_log) -> Client {
        let mut client = ptr::null_mut();
        assert_eq!(unsafe { slru_client_open(log, &mut client) }, 0);
        Client(client)
    }

    fn check(&self, result: i32) {
        let message = unsafe { CStr::from_ptr((*slru_client_error(self.0)).message.as_ptr()) };
        assert_eq!(result, 0, "{:?}", message);
    }

    fn begin(&mut self) -> u64 {
        let mut xid = 0;
        self.check(unsafe { slru_txn_begin(self.0, &mut xid) });
        xid
    }

    fn commit(&mut self) {
        self.check(unsafe { slru_txn_commit(self.0, 0) });
    }

    fn snapshot(&self) -> Snapshot<'_> {
        let mut snapshot = ptr::null_mut();
        self.check(unsafe { slru_snapshot_take(self.0, &mut snapshot) });
        Snapshot(snapshot, self)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        unsafe { slru_client_close(self.0) }
    }
}

impl Snapshot<'_> {
    fn sees(&self, xid: u64) -> bool {
        let mut seen = false;
        self.1.check(unsafe { slru_snapshot_sees(self.0, xid, &mut seen) });
        seen
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        unsafe { slru_snapshot_release(self.0) }
    }
}

fn start(directory: &str) -> *mut slru_log {
    let directory = CString::new(directory).unwrap();
    let mut log = ptr::null_mut();
    let mut error = slru_error::default();
    let config = slru_config {
        size: mem::size_of::<slru_config>() as u32,
        flags: (SLRU_CREATE | SLRU_MOVABLE_CLIENTS) as u32,
        directory: directory.as_ptr(),
        ..Default::default()
    };
    let result = unsafe { slru_txn_open(&config, None, ptr::null_mut(), &mut log, &mut error) };
    assert_eq!(result, SLRU_OK, "{:?}", unsafe { CStr::from_ptr(error.message.as_ptr()) });
    log
}

/// The rows are (xid, amount), and those of one transaction add up to nothing.
fn audit(client: &Client, rows: &Mutex<Vec<(u64, i64)>>) {
    let snapshot = client.snapshot();
    let rows = rows.lock().unwrap().clone();
    let seen = rows.iter().filter(|row| snapshot.sees(row.0));
    assert_eq!(seen.map(|row| row.1).sum::<i64>(), 0);
}

/// Each transaction is begun by a thread that has ended before it commits.
fn tell(mut client: Client, rows: &Mutex<Vec<(u64, i64)>>) {
    for _ in 0..TRANSFERS {
        let xid;
        (client, xid) = thread::spawn(move || {
            let xid = client.begin();
            (client, xid)
        })
        .join()
        .unwrap();
        assert!(client.snapshot().sees(xid));
        for amount in [xid as i64, -(xid as i64)] {
            rows.lock().unwrap().push((xid, amount));
            thread::yield_now();
        }
        client.commit();
        println!("{}", xid);
        audit(&client, rows);
    }
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let log = start(&arguments[1]);
    let mut client = Client::open(log);
    let unfinished = client.begin();
    let rows = Mutex::new(Vec::new());

    for xid in arguments[2..].iter().map(|xid| xid.parse().unwrap()) {
        assert!(xid < unfinished && client.snapshot().sees(xid));
    }
    thread::scope(|scope| {
        for client in (0..TELLERS).map(|_| Client::open(log)) {
            scope.spawn(|| tell(client, &rows));
        }
    });

    let mut needed = 0;
    client.check(unsafe { slru_txn_oldest_needed(client.0, &mut needed) });
    assert_eq!(needed, unfinished);
    extern "C" {
        fn raise(signal: i32) -> i32;
    }
    unsafe { raise(9) };
}
