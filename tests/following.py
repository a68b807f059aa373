"""What the follower's tests share."""

from tests.serving import until
from tests.standin import Chain

ANN, BOB, CAT, DAN = PEOPLE = "bostrom1ann", "bostrom1bob", "bostrom1cat", "bostrom1dan"


def new_chain(**options):
    return Chain({ANN: 1_000_003, BOB: 70_001, CAT: 999, DAN: 50_000}, **options)


def pairs(text):
    """The links from the first letter of each word to the second."""
    return [(f"Qm{source}", f"Qm{target}") for source, target in text.split()]


def linked_chain(height=10, **options):
    """A graph whose ranks depend on everyone's stake but Dan's."""
    chain = new_chain(**options)
    chain.block()
    chain.block(chain.link(ANN, *pairs("ab bc ca")), chain.link(BOB, *pairs("ac ad db")))
    chain.block(chain.link(CAT, *pairs("ae ba")))
    chain.until(height)
    return chain


def caught_up(follower, chain):
    def there():
        audit = follower.audit()
        assert "has stopped" not in (audit["trouble"] or ""), audit["trouble"]
        return audit["height"] == chain.height and not audit["trouble"]

    until(there)
    return follower.audit()


def troubled(follower, cause):
    until(lambda: cause in (follower.audit()["trouble"] or ""))
    return follower.audit()["trouble"]


def verdicts(follower, chain):
    return {one["height"]: one["verdict"] for one in caught_up(follower, chain)["windows"]}


def assert_agrees(follower, chain, since=0):
    """Every input that the node froze from that height on is there, with the reference's root."""
    frozen = {height: one for height, one in chain.frozen().items() if height >= since}
    windows = [one for one in caught_up(follower, chain)["windows"] if one["height"] >= since]
    in_effect = chain.state.in_effect.height if chain.state.in_effect else 0
    assert [(one["height"], one["root"], one["verdict"]) for one in windows] == [
        (height, one.root.hex(), "match" if height <= in_effect else "pending")
        for height, one in frozen.items()
    ]
    assert windows


def logged(follower, event):
    return [line for line in follower.events() if line["event"] == event]
