"""A node's metrics, as the parser of Prometheus's own client reads them."""

from prometheus_client.parser import text_string_to_metric_families

from operations_support import Api

AGE = "amqp10_oldest_message_age_seconds"


class Scrape:
    def __init__(self, node, *login):
        reply = Api(node, *login).fetch("GET", "/metrics")
        assert reply.status == 200, reply
        self.headers = reply.headers
        self.families = list(text_string_to_metric_families(reply.body.decode()))
        self.samples = [it for family in self.families for it in family.samples]

    def select(self, metric, /, **labels):
        """As in PromQL, the empty string matches a label that is absent."""
        return [
            sample
            for sample in self.samples
            if sample.name == metric
            and all(sample.labels.get(key, "") == it for key, it in labels.items())
        ]

    def value(self, metric, /, **labels):
        [sample] = self.select(metric, **labels)
        return sample.value

    def sum(self, metric, /, **labels):
        return sum(sample.value for sample in self.select(metric, **labels))

    def names(self):
        """Of the entities that have series of their own."""
        return {it.labels["name"] for it in self.samples if "name" in it.labels}

    def counters(self):
        return {
            (sample.name, *sorted(sample.labels.items())): sample.value
            for sample in self.samples
            if sample.name.endswith("_total")
        }
