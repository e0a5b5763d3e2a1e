//! How entries and commits lie in a segment.
//!
//! A frame is `WEIR`, then its kind, payload length and a CRC-32 of those two and the payload, each a little-endian
//! `u32`, then the payload. Events are an Arrow IPC stream, times an `i64`, and a commit is JSON.

use std::io::{self, Read};

use arrow_buffer::MutableBuffer;
use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Time};

use super::{Entry, Notes};

pub const MAGIC: [u8; 4] = *b"WEIR";
const HEADER: usize = 16;

const EVENTS: u32 = 1;
const BACKFILL: u32 = 2;
const WATERMARK: u32 = 3;
const HORIZON: u32 = 4;
const COMMIT: u32 = 5;
const SET_ASIDE: u32 = 6;

pub enum Frame {
    Entry(Entry),
    Commit(Commit),
}

/// Closes the frames before it.
#[derive(Default, Serialize, Deserialize)]
pub struct Commit {
    pub horizon: Option<Time>,
    /// The notes that changed, with null for one that was removed.
    pub notes: Notes,
}

impl Frame {
    /// Replaces the contents of `out` with this frame.
    pub fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        out.clear();
        out.resize(HEADER, 0);
        let kind = match self {
            Self::Entry(Entry::Events { events, backfill }) => {
                events.encode(out)?;
                if *backfill { BACKFILL } else { EVENTS }
            }
            Self::Entry(Entry::SetAside(events)) => {
                events.encode(out)?;
                SET_ASIDE
            }
            Self::Entry(Entry::Watermark(time)) => {
                out.extend(time.0.to_le_bytes());
                WATERMARK
            }
            Self::Entry(Entry::Horizon(time)) => {
                out.extend(time.0.to_le_bytes());
                HORIZON
            }
            Self::Commit(commit) => {
                serde_json::to_writer(&mut *out, commit)?;
                COMMIT
            }
        };
        let length = u32::try_from(out.len() - HEADER).map_err(io::Error::other)?;
        let header = header(kind, length, &out[HEADER..]);
        out[..HEADER].copy_from_slice(header.as_flattened());
        Ok(())
    }

    /// The next frame and its size, out of an input that has `available` bytes left.
    pub fn decode(input: &mut impl Read, available: u64) -> io::Result<(Self, u64)> {
        let mut found = [[0; 4]; 4];
        input.read_exact(found.as_flattened_mut())?;
        let [_, kind, length, _] = found.map(u32::from_le_bytes);
        let size = HEADER as u64 + u64::from(length);
        if found[0] != MAGIC || size > available {
            return Err(invalid("a frame's header is wrong"));
        }
        let mut payload = MutableBuffer::from_len_zeroed(length as usize);
        input.read_exact(&mut payload)?;
        if found != header(kind, length, &payload) {
            return Err(invalid("a frame's checksum is wrong"));
        }
        let time = || payload.as_slice().try_into().map(|bytes| Time(i64::from_le_bytes(bytes))).map_err(invalid);
        let frame = match kind {
            WATERMARK => Self::Entry(Entry::Watermark(time()?)),
            HORIZON => Self::Entry(Entry::Horizon(time()?)),
            EVENTS | BACKFILL => Self::Entry(Entry::Events {
                events: Events::decode(payload.into())?.into(),
                backfill: kind == BACKFILL,
            }),
            SET_ASIDE => Self::Entry(Entry::SetAside(Events::decode(payload.into())?.into())),
            COMMIT => Self::Commit(serde_json::from_slice(&payload)?),
            _ => return Err(invalid("a frame is of an unknown kind")),
        };
        Ok((frame, size))
    }
}

fn header(kind: u32, length: u32, payload: &[u8]) -> [[u8; 4]; 4] {
    let kind = kind.to_le_bytes();
    let length = length.to_le_bytes();
    let mut checksum = crc32fast::Hasher::new();
    [&kind, &length, payload].into_iter().for_each(|part| checksum.update(part));
    [MAGIC, kind, length, checksum.finalize().to_le_bytes()]
}

fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}
