//! The `amqp10` binary.

#[cfg(target_os = "linux")]
mod checksum;

fn main() -> std::process::ExitCode {
    amqp10_node::run_command_line()
}
