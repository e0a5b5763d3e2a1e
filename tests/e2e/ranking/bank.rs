//! A small service with a real lost update, which logs what it does as events.
//!
//! Deposits and withdrawals both read the ledger, work, and write it back. Each kind has a lock of its own, so two
//! deposits are safe together, but a deposit and a withdrawal lose one's entry.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

const WORK: Duration = Duration::from_millis(400);

pub struct Bank {
    ledger: Mutex<Vec<String>>,
    deposits: Mutex<()>,
    withdrawals: Mutex<()>,
    log: Mutex<File>,
}

impl Bank {
    /// Serves on a free loopback port, which it gives. Each line `ACTIVITY CASE` is answered by `ok` or `lost`.
    pub fn open(log: &Path) -> io::Result<u16> {
        let (ledger, deposits, withdrawals) = Default::default();
        let bank = Arc::new(Self { ledger, deposits, withdrawals, log: Mutex::new(File::create(log)?) });
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let port = listener.local_addr()?.port();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let bank = Arc::clone(&bank);
                thread::spawn(move || bank.serve(&client));
            }
        });
        Ok(port)
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        for line in BufReader::new(client).lines() {
            let line = line?;
            let is_ok = match line.split_once(' ') {
                Some(("audit", case)) => self.audit(case),
                Some((activity, case)) => self.execute(activity, case).is_ok(),
                None => false,
            };
            writeln!(client, "{}", if is_ok { "ok" } else { "lost" })?;
        }
        Ok(())
    }

    fn execute(&self, activity: &str, case: &str) -> io::Result<()> {
        let start = Timestamp::now();
        match activity {
            "deposit" => self.book(&self.deposits, case),
            "withdraw" => self.book(&self.withdrawals, case),
            _ => thread::sleep(WORK),
        }
        let event = json!({ "case": case, "activity": activity, "start": start, "end": Timestamp::now() });
        lock(&self.log).write_all(format!("{event}\n").as_bytes())
    }

    fn book(&self, turn: &Mutex<()>, case: &str) {
        let _turn = lock(turn);
        let mut ledger = lock(&self.ledger).clone();
        thread::sleep(WORK);
        ledger.push(case.into());
        *lock(&self.ledger) = ledger;
    }

    /// Whether the case's entry is there once the bookings under way are done.
    fn audit(&self, case: &str) -> bool {
        let _turns = (lock(&self.deposits), lock(&self.withdrawals));
        lock(&self.ledger).iter().any(|entry| entry == case)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no request panics")
}
