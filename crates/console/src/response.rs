//! The console's responses.

/// Should a user's text ever pass for markup, it could still run nothing and send nothing away.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub(crate) type Response = http::Response<String>;

pub(crate) fn respond(status: u16, content_type: &str, body: impl Into<String>) -> Response {
    let response = http::Response::builder()
        .status(status)
        .header("Content-Type", content_type)
        .header("Content-Security-Policy", POLICY)
        .header("Cache-Control", "no-store");
    let response = if status == 405 { response.header("Allow", "GET, HEAD") } else { response };
    response.body(body.into()).expect("the status and the headers are constants")
}

pub(crate) fn text(status: u16, line: impl std::fmt::Display) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\r\n"))
}
