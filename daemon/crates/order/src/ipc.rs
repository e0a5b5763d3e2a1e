//! Events as an Arrow IPC stream.

use std::io;

use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use weir_schemas::Events;

/// The bytes of a batch.
pub fn encode(events: &Events) -> io::Result<Vec<u8>> {
    let batch = events.compact_batch();
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(io::Error::other)?;
    writer.write(&batch).and_then(|()| writer.into_inner()).map_err(io::Error::other)
}

/// The batch that [`encode`] was given. Bytes that are aligned are not copied.
pub fn decode(mut bytes: Buffer) -> io::Result<Events> {
    let batch = StreamDecoder::new().decode(&mut bytes).map_err(io::Error::other)?;
    Events::try_from(&batch.ok_or(io::ErrorKind::UnexpectedEof)?).map_err(io::Error::other)
}
