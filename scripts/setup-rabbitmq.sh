#!/usr/bin/env bash
# Provides the RabbitMQ that the tests and the benchmark compare the node with.
source "$(dirname "$0")/common.sh"

[[ -x $cache/rabbitmq/bin/rabbitmq-server ]] && exit
conda_install "$cache/rabbitmq" "rabbitmq-server=4.2.5" && exit
ask_for "micromamba, to install RabbitMQ 4 from conda-forge" "bash <(curl -L https://micro.mamba.pm/install.sh)"
