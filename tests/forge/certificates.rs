//! A server whose certificate a private authority signed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::reports::failing;
use crate::support::{Repo, require};

const CERTIFY: &str = "
    new='openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    $new -subj /CN=authority -keyout authority.key -out authority.pem
    $new -subj /CN=server -keyout server.key -outform DER -out server.der \
        -CA authority.pem -CAkey authority.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    openssl pkcs8 -topk8 -nocrypt -in server.key -outform DER -out key.der";

/// Refuses every token. Gives its URL, and a count of the connections to it.
#[expect(deprecated, reason = "it is the provider that perfgate itself uses")]
fn serve(job: &Repo) -> (String, Arc<AtomicUsize>) {
    let read = |name: &str| std::fs::read(job.folder.join(name)).unwrap();
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![read("server.der").into()], read("key.der").try_into().unwrap());
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let count = connections.clone();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            count.fetch_add(1, SeqCst);
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            if BufReader::new(&mut tls).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                tls.write_all(b"HTTP/1.1 401 -\r\ncontent-length: 2\r\n\r\n{}").ok();
            }
        }
    });
    (url, connections)
}

#[test]
#[ignore = "needs OpenSSL"]
fn an_unknown_authority_is_not_tried_again_and_can_be_trusted() {
    require("OpenSSL", "openssl version");
    let mut job = Repo::empty();
    job.sh(CERTIFY);
    job.write("report.json", &failing().to_string());
    job.set("PERFGATE_TOKEN", "made-up-for-the-tests");
    job.set("NO_PROXY", "127.0.0.1");
    let (url, connections) = serve(&job);
    let words = ["comment", "report.json", "--api-url", &url, "--repo=owner/app", "--pr=1"];
    job.run(&words).exits(2).says(&["certificate", "SSL_CERT_FILE"]);
    assert_eq!(connections.load(SeqCst), 1);

    job.set("SSL_CERT_FILE", job.folder.join("authority.pem"));
    job.run(&words).exits(2).says(&["401"]).omits("SSL_CERT_FILE");
}
