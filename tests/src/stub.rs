//! An HTTP server on loopback whose answers a test gives.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

/// What it was asked.
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// With its query.
    pub path: String,
    /// The value of that header, or nothing.
    pub authorization: String,
    /// What came after the head.
    pub body: Vec<u8>,
}

/// Serves until the tests end, and gives its URL. `answer` gives a status and a JSON body.
pub fn serve(answer: impl Fn(Request) -> (u16, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    let respond = move |stream: TcpStream| {
        let mut stream = BufReader::new(stream);
        let (status, body) = answer(read(&mut stream)?);
        let head = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
        write!(stream.get_mut(), "HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}")
    };
    // A client that is killed in mid-request is no fault.
    std::thread::spawn(move || listener.incoming().for_each(|stream| drop(stream.and_then(&respond))));
    url
}

fn read(stream: &mut BufReader<TcpStream>) -> io::Result<Request> {
    let mut head = String::new();
    while stream.read_line(&mut head)? > "\r\n".len() {}
    if !head.ends_with("\r\n\r\n") {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let header = |name: &str| {
        let mut headers = head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    };
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut body)?;
    let mut words = head.split(' ').map(String::from);
    let [method, path] = [(); 2].map(|()| words.next().unwrap_or_default());
    Ok(Request { method, path, authorization: header("authorization").into(), body })
}
