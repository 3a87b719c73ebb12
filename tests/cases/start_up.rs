//! How a node takes its settings. One that cannot start says why, once, and exits with a failure.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};

use amqp10_tests::{Client, Node, amqp10, run, text, wait_until};
use rustix::process::{Pid, Signal, kill_process};

/// Runs `serve` in `folder`, with `flags` in place of the harmless defaults that they name.
#[track_caller]
fn assert_refused(folder: &Path, flags: &[&str], must_mention: &[&str]) {
    let mut serve = amqp10();
    serve.current_dir(folder).arg("serve").args(flags);
    for (flag, default) in [("--data-dir", "data"), ("--listen", "127.0.0.1:0"), ("--http", "off")] {
        if !flags.contains(&flag) {
            serve.args([flag, default]);
        }
    }
    let done = run(&mut serve, "");
    let said = done.stderr;
    assert!(done.status.code().is_some_and(|code| code != 0), "{}: {said}", done.status);
    assert!(!said.contains("panicked"), "{said}");
    let errors: Vec<_> = said.lines().filter(|line| line.to_lowercase().contains("error")).collect();
    assert_eq!(errors.len(), 1, "expected one error: {said}");
    for words in must_mention {
        assert!(errors[0].contains(words), "{words:?} is not mentioned: {said}");
    }
}

/// A node that was started by some other command than [`Node`]'s.
struct Serving {
    process: Child,
    /// What it has logged as `amqp://...`.
    urls: Vec<String>,
}

impl Serving {
    fn start(folder: &Path, command: &mut Command, listeners: usize) -> Self {
        let log = folder.join("node.log");
        command.current_dir(folder).stderr(fs::File::create(&log).expect("create the log"));
        let mut node = Self { process: command.spawn().expect("start the node"), urls: Vec::new() };
        node.urls = wait_until("the listeners", || {
            let log = fs::read_to_string(&log).expect("read the log");
            assert_eq!(node.process.try_wait().expect("poll the node"), None, "{log}");
            let urls = log.split_whitespace().filter(|word| word.starts_with("amqp://"));
            Some(urls.map(str::to_owned).collect::<Vec<_>>())
                .filter(|urls| urls.len() == listeners && log.ends_with('\n'))
        });
        node
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn variables_stand_for_flags_and_listeners_add_up() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("node.toml"), "[[listener]]\naddress = '127.0.0.1:0'").unwrap();
    let variables = [
        ("AMQP10_CONFIG", "node.toml"),
        ("AMQP10_DATA_DIR", "kept/here"),
        ("AMQP10_HTTP", "off"),
        ("AMQP10_LISTEN", "127.0.0.1:0,127.0.0.1:0"),
    ];
    let mut node = Serving::start(folder.path(), amqp10().arg("serve").envs(variables), 3);
    for url in &node.urls {
        let sent = run(amqp10().args(["send", "orders", "body", "--url", url]), "");
        assert!(sent.status.success(), "{sent:?}");
    }
    assert!(folder.path().join("kept/here/format").exists());

    kill_process(Pid::from_child(&node.process), Signal::INT).unwrap();
    assert_eq!(wait_until("the node to exit", || node.process.try_wait().unwrap()).code(), Some(0));
}

#[test]
fn open_file_limit_is_raised_to_the_hard_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.env_clear().args(["-c", "ulimit -Sn 200 && ulimit -Hn 900 && exec \"$@\"", "sh"]);
    shell.arg(amqp10().get_program()).args(["serve", "--listen", "127.0.0.1:0", "--http", "off"]);
    let node = Serving::start(folder.path(), &mut shell, 1);
    let limits = fs::read_to_string(format!("/proc/{}/limits", node.process.id())).unwrap();
    let open_files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert_eq!(open_files.split_whitespace().collect::<Vec<_>>(), ["900", "900", "files"]);
}

#[tokio::test]
async fn queues_are_declared_again_at_each_start_and_none_is_deleted() {
    let mut node = Node::with_config("[[queue]]\nname = 'changed'\n[[queue]]\nname = 'left out'");
    let mut client = Client::connect(&node).await;
    client.fill("changed", &["oldest", "newest"]).await;
    client.fill("left out", &["kept"]).await;

    let config = "auto_create = false\n[[queue]]\nname = 'changed'\nmax_length = 1\noverflow = 'drop-oldest'";
    fs::write(node.data_dir().with_file_name("amqp10.toml"), config).unwrap();
    node.crash_and_restart();
    let mut client = Client::connect(&node).await;
    assert_eq!(text(&client.take("changed", 1).await[0]), "newest");
    assert_eq!(client.take_all("left out").await, ["kept"]);
}

#[test]
fn bad_flags_are_named() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(folder.path(), &["--data-dri", "data"], &["--data-dri"]);
    assert_refused(folder.path(), &["--listen", "127.0.0.1:99999"], &["127.0.0.1:99999"]);
    assert_refused(folder.path(), &["--config", "absent.toml"], &["absent.toml"]);
    assert_refused(folder.path(), &["--http", "no"], &["--http", "or off"]);
    assert_refused(folder.path(), &["--log", "verbose"], &["verbose", "debug"]);
}

#[test]
fn config_mistakes_are_named_with_their_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    for (third_line, named) in [
        ("max_deliverys = 5", "max_deliverys"),
        ("overflow = \"drop-newest\"", "drop-newest"),
        ("ttl = \"soon\"", "soon"),
    ] {
        fs::write(folder.path().join("node.toml"), format!("[[queue]]\nname = \"orders\"\n{third_line}\n"))
            .unwrap();
        assert_refused(folder.path(), &["--config", "node.toml"], &["node.toml:3", named]);
    }
}

#[test]
fn port_in_use_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--http"] {
        assert_refused(folder.path(), &[flag, &address], &[&address, "in use"]);
    }
    assert!(!folder.path().join("data").exists());
}

#[test]
fn unusable_data_directory_is_named() {
    // A file in the way stops root too, which permissions would not.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plain-file"), "").unwrap();
    for path in ["plain-file", "plain-file/data"] {
        assert_refused(folder.path(), &["--data-dir", path], &[path]);
    }
}

#[test]
fn listening_beyond_loopback_without_users_needs_allow_anonymous() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("node.toml"), "[[listener]]\naddress = '0.0.0.0:0'").unwrap();
    for flags in [["--listen", "0.0.0.0:0"], ["--http", "0.0.0.0:0"], ["--config", "node.toml"]] {
        assert_refused(folder.path(), &flags, &["0.0.0.0", "--allow-anonymous"]);
    }
}

#[tokio::test]
async fn second_node_on_a_data_directory_is_refused_and_the_first_goes_on() {
    let first = Node::start();
    let mut client = Client::connect(&first).await;
    client.fill("orders", &["before"]).await;
    let folder = tempfile::tempdir().unwrap();
    let data_dir = first.data_dir();
    let data_dir = data_dir.to_str().unwrap();
    assert_refused(folder.path(), &["--data-dir", data_dir], &[data_dir, "another"]);
    assert_eq!(client.take_all("orders").await, ["before"]);
}
