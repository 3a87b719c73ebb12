//! The `amqp10` binary.

fn main() -> std::process::ExitCode {
    amqp10_node::run_command_line()
}
