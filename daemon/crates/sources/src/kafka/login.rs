//! Hands a client its token. rdkafka's own way to do that has no extensions, and never reaches an admin client.

use std::ffi::{CStr, CString, c_char};

use rdkafka::ClientContext;
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaRespErr;

use crate::token::Token;

/// The broker takes the principal from the token, so this one is only for librdkafka's log.
const PRINCIPAL: &CStr = c"weir";

/// `client` logs in with `token` from now on. `extensions` are names and values in turn.
pub(super) fn set_token(
    client: &Client<impl ClientContext>,
    token: &Token,
    extensions: &[String],
) -> Result<(), String> {
    let c_string = |text: &String| CString::new(text.as_str()).map_err(|_| "an extension holds a NUL".to_owned());
    let value = c_string(&token.value)?;
    let extensions = extensions.iter().map(c_string).collect::<Result<Vec<_>, _>>()?;
    let mut pointers = Vec::from_iter(extensions.iter().map(|extension| extension.as_ptr()));
    let mut cause = [0_u8; 512];
    // SAFETY: the client is alive, the strings end with NUL and are copied, and each array comes with its length.
    let outcome = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            value.as_ptr(),
            token.expires.0 / 1000,
            PRINCIPAL.as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            cause.as_mut_ptr().cast::<c_char>(),
            cause.len(),
        )
    };
    match outcome {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        _ => Err(CStr::from_bytes_until_nul(&cause).unwrap_or_default().to_string_lossy().into()),
    }
}
