//! Reads, decompresses and decodes on one thread while another parses.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{Receiver, sync_channel};

const CHUNK_BYTES: u64 = 1 << 20;

pub struct Chunks {
    arriving: Receiver<io::Result<Vec<u8>>>,
    current: Vec<u8>,
    consumed: usize,
}

pub fn with<T>(mut input: impl Read + Send, parse: impl FnOnce(Chunks) -> T) -> T {
    let (sender, arriving) = sync_channel(2);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
                let outcome = input.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
                let is_last = !matches!(outcome, Ok(1..));
                // A parser that has met an error stops listening.
                if sender.send(outcome.map(|_| chunk)).is_err() || is_last {
                    break;
                }
            }
        });
        parse(Chunks { arriving, current: Vec::new(), consumed: 0 })
    })
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.current.len() {
            (self.current, self.consumed) = (self.arriving.recv().unwrap_or(Ok(Vec::new()))?, 0);
        }
        Ok(&self.current[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
