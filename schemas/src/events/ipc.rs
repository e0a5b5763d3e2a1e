//! Events as an Arrow IPC stream, which is how they are stored.

use std::io::{self, ErrorKind};

use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Events;

impl Events {
    /// Appends the batch to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let batch = self.compact_batch();
        let mut writer = StreamWriter::try_new(out, batch.schema_ref()).map_err(io::Error::other)?;
        writer.write(&batch).and_then(|()| writer.finish()).map_err(io::Error::other)
    }

    /// The batch that [`Self::encode`] wrote. Bytes that are aligned are not copied.
    pub fn decode(mut bytes: Buffer) -> io::Result<Self> {
        let invalid = |why: &dyn ToString| io::Error::new(ErrorKind::InvalidData, why.to_string());
        let batch = StreamDecoder::new().decode(&mut bytes).map_err(|error| invalid(&error))?;
        let batch = batch.ok_or_else(|| invalid(&"a batch of events is cut short"))?;
        Self::try_from(&batch).map_err(|error| invalid(&error))
    }
}

impl Serialize for Events {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes).map_err(ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }
}

impl<'de> Deserialize<'de> for Events {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::decode(<&[u8]>::deserialize(deserializer)?.into()).map_err(de::Error::custom)
    }
}
