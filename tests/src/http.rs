//! Calls to the HTTP API of a node that may die at any moment.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::wait::PATIENCE;

/// Makes a request with an empty object for its body. `route` follows `/api/v1`. Any answer but a success is an error.
pub fn call_api(address: &str, method: &str, route: &str) -> io::Result<Value> {
    call_api_with(address, method, route, if matches!(method, "PUT" | "POST") { "{}" } else { "" })
}

/// The same with this body.
pub fn call_api_with(address: &str, method: &str, route: &str, body: &str) -> io::Result<Value> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let head =
        format!("{method} /api/v1{route} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {}", body.len());
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    let mut response = String::new();
    socket.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    if !head.split(' ').nth(1).is_some_and(|status| status.starts_with('2')) {
        return Err(io::Error::other(format!("{method} {route}: {response}")));
    }
    Ok(if body.is_empty() { Value::Null } else { serde_json::from_str(body)? })
}
