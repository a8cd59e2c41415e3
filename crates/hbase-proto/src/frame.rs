//! The framing that RPC and ZooKeeper share: a length as four big-endian bytes, then that many.

use std::io::{self, BufRead, ErrorKind, Read};

/// How much memory a length alone is trusted with.
const UNSEEN_BYTES: usize = 4 << 20;

/// Reads a frame. One over `limit` is `InvalidData`.
pub fn read(input: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let length = read_length(input, limit)?;
    fill(Vec::with_capacity(length.min(UNSEEN_BYTES)), input, length)
}

/// Like [`read`], where the stream may also end before the frame.
pub fn read_if_any(input: &mut impl BufRead, limit: usize) -> io::Result<Option<Vec<u8>>> {
    has_more(input)?.then(|| read(input, limit)).transpose()
}

/// Waits for a byte or the end of the stream.
pub fn has_more(input: &mut impl BufRead) -> io::Result<bool> {
    Ok(!input.fill_buf()?.is_empty())
}

/// The first half of [`read`], for a caller that must find room for the frame.
pub fn read_length(input: &mut impl Read, limit: usize) -> io::Result<usize> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limit {
        let message = format!("a frame of {length} bytes is over the limit of {limit}");
        return Err(io::Error::new(ErrorKind::InvalidData, message));
    }
    Ok(length)
}

/// The second half, which takes all the memory at once.
pub fn read_body(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    fill(Vec::with_capacity(length), input, length)
}

/// Whether `buffered` starts with a whole frame, so that reading it cannot block.
pub fn is_whole(buffered: &[u8]) -> bool {
    buffered
        .split_first_chunk()
        .is_some_and(|(length, rest)| rest.len() >= u32::from_be_bytes(*length) as usize)
}

fn fill(mut body: Vec<u8>, input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    if input.take(length as u64).read_to_end(&mut body)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(body)
}
