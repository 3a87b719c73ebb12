"""A new cluster may serve before a late member votes. It survives a loss only once all do."""


def wait_for_voters(cluster):
    names = ", ".join(f'"{name}"' for name in sorted(cluster.members))
    line = f"the voters become {{{names}}}"
    cluster.wait(lambda: any(line in it.logged() for it in cluster), "all to vote")
    return cluster
