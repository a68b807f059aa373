"""The status page, in Chromium."""

import json
import os
import re
import shlex
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, unquote

import pytest

from rankd.client import Batch
from tests.support.daemons import Daemon, Follower
from tests.support.following import ANN, caught_up, linked_chain, pairs
from tests.support.serving import chain, refused, run, until
from tests.support.standin import zeros
from tests.support.standin_rpc import Node

webdriver = pytest.importorskip("selenium.webdriver")
By = pytest.importorskip("selenium.webdriver.common.by").By

HTTP = "--http", "127.0.0.1:0"
MARKUP = '<img src=x onerror="document.title=1"> &amp; a+b#?/%20é'
QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync --no-proxy-server --window-size=1280,1000"
LOOPBACK_ALONE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def open_browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in [*QUIET.split(), LOOPBACK_ALONE, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


def texts(browser, selector):
    """Read in one step, since the page may draw again at any moment."""
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
    return browser.execute_script(script, selector)


def await_text(browser, selector, text):
    until(lambda: text in "".join(texts(browser, selector)))


def look_up(browser, name):
    field = browser.find_element(By.ID, "name")
    field.clear()
    field.send_keys(name + "\n")


def click(browser, selector, text=""):
    """In one step too."""
    script = """const all = [...document.querySelectorAll(arguments[0])];
        const found = all.find(each => each.textContent.includes(arguments[1]));
        found?.focus(); found?.click(); return Boolean(found)"""
    until(lambda: browser.execute_script(script, selector, text))


def await_texts(browser, selector, wanted):
    until(lambda: texts(browser, selector) == wanted)


def focused(browser):
    return browser.execute_script("return document.activeElement.textContent")


def saved_proof(browser):
    link = browser.execute_script("return document.querySelector('[download]').href")
    return unquote(link.partition(",")[2])


def follow_advice(browser, selector, folder):
    """Runs the commands that the page shows."""
    for line in texts(browser, selector)[0].splitlines():
        command, _, output = line.partition(" > ")
        done = run(*shlex.split(command)[1:], cwd=folder)
        assert done.returncode == 0, done.stderr
        (folder / (output or "output")).write_text(done.stdout)


@contextmanager
def on_a_phone(browser):
    screen = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def cut_off(browser):
    """The text of whatever is wider than its box, or reaches past a phone's screen."""
    return browser.execute_script("""return [...document.querySelectorAll("body *")]
        .filter(each => each.checkVisibility() && !each.closest("svg"))
        .filter(each => each.getBoundingClientRect().right > 390
            || each.clientWidth && each.scrollWidth > each.clientWidth + 1)
        .map(each => each.textContent)""")


UNITED = [f"United_{end}" for end in ("States", "Kingdom", "Nations_Security_Council" * 3)]
SPOKES = [f"spoke {k:02}" for k in range(40)]


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    """A daemon in which 40 particles link to the first of UNITED, and that to the other two."""
    with Daemon(tmp_path_factory.mktemp("data"), *HTTP) as daemon:
        batch = Batch().add_links(SPOKES, UNITED[:1] * 40).add_links(UNITED[:1] * 2, UNITED[1:])
        daemon.client.write(batch)
        daemon.client.close_window()
        yield daemon


def visit(browser, daemon, fragment=""):
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(f"http://{daemon.http}/{fragment}")


def test_the_page_follows_a_daemon_and_keeps_names_as_text(browser, tmp_path):
    with Daemon(tmp_path, *HTTP, "--max-iterations", 3) as daemon:
        client = daemon.client
        for names in ("a", "b", "a"), (MARKUP, "c", MARKUP):
            client.write(chain(*names))
            window = client.close_window()
        visit(browser, daemon)
        await_texts(browser, "#top a", ["a", "b", MARKUP, "c"])
        hashes = window.statement.commitment, window.head.root, window.head.names_root
        assert texts(browser, "#window .roots dd") == [each.hex() for each in hashes]
        assert texts(browser, "#state") == ["ready"]
        assert len(texts(browser, "#times .bar")) == 2
        assert texts(browser, "#shards td")[:4] == ["0", "cpu", "4", "4"]
        assert not browser.find_element(By.ID, "audit-section").is_displayed()

        click(browser, "#top a", MARKUP)
        await_texts(browser, "#title, #inflow a, #backlinks a, #links a", [MARKUP, "c", "c", "c"])
        proof = client.value(MARKUP, verify=True).document(window.head.number)
        assert json.loads(saved_proof(browser)) == proof
        assert {step["hash"] for step in proof["proof"]} <= {*texts(browser, "#particle code")}
        await_text(browser, "#near .alert", "did not converge")
        assert [line for line in browser.get_log("browser") if "panel/near" not in str(line)] == []

        look_up(browser, "<i>nobody</i>")
        await_texts(browser, "#text, #found", ["<i>nobody</i>", "No particle's name holds that."])
        assert texts(browser, "img, #found-section i") == []
        browser.back()
        await_text(browser, "#title", MARKUP)
        loaded = browser.execute_script("return performance.getEntriesByType('resource')")
        assert all(each["name"].startswith(f"http://{daemon.http}/") for each in loaded)

        client.write(chain(*"defghi"))
        with refused("FAILED_PRECONDITION", "window failed"):
            client.close_window()
        await_text(browser, "#alerts", "Not ready: the last window failed")


def test_its_advice_leads_from_an_empty_daemon_to_a_proof_of_the_newest_value(browser, tmp_path):
    (tmp_path / "links.csv").write_text("from,to\na,b\nb,c\n")
    with Daemon(tmp_path / "data", *HTTP) as daemon:
        client = daemon.client
        visit(browser, daemon, "#particle=b")
        await_text(browser, "#particle .alert", "rankd push")
        assert texts(browser, "#state") == ["empty"]
        follow_advice(browser, "#next pre", tmp_path)
        await_texts(browser, "#particle dd", [repr(client.value("b").value), "1", "1"])
        assert not browser.find_element(By.ID, "next").is_displayed()

        client.write(chain("d", "b"))
        await_text(browser, "#next", "Write 2 is stored, but window 1 ends at write 1.")
        assert browser.find_element(By.ID, "next").is_displayed()
        click(browser, "#particle summary")
        client.close_window()
        await_texts(browser, "#particle dd", [repr(client.value("b").value), "1", "2"])
        await_texts(browser, "#backlinks a", ["a", "d"])
        assert focused(browser) == "Prove it"
        assert browser.find_element(By.LINK_TEXT, "Save proof.json").is_displayed()
        click(browser, "#top a", "b")
        until(lambda: browser.switch_to.active_element.tag_name == "h2")

        (tmp_path / "proof.json").write_text(saved_proof(browser))
        daemon.client.write(chain("e", "b"))
        follow_advice(browser, "#particle pre", tmp_path)


def test_part_of_a_name_finds_it_and_the_focus_follows(browser, ranked):
    visit(browser, ranked)
    browser.find_element(By.ID, "name").send_keys("united")
    await_texts(browser, "#found a", UNITED)
    assert browser.switch_to.active_element.get_attribute("id") == "name"
    look_up(browser, "united_states")
    until(lambda: focused(browser) == "Names that hold united_states")
    assert texts(browser, "#found a") == UNITED[:1]
    browser.switch_to.active_element.send_keys("\t")
    browser.switch_to.active_element.send_keys("\n")
    await_texts(browser, "#title:is(:focus *)", UNITED[:1])
    look_up(browser, f" {UNITED[1]} ")
    await_texts(browser, "#title:is(:focus *)", UNITED[1:2])


def test_lists_go_on_to_their_end(browser, ranked):
    visit(browser, ranked, f"#particle={UNITED[0]}")
    for page in range(4):
        await_texts(browser, "#backlinks a", SPOKES[10 * page :][:10])
        click(browser, "#backlinks button", "Next")
    click(browser, "#top button", "Next")
    await_texts(browser, "#top a", SPOKES[12:27])
    assert (texts(browser, "#top .pager p"), focused(browser)) == (["16 to 30 of 43"], "Next")
    assert texts(browser, "#backlinks .pager p") == ["31 to 40 of 40"]
    assert ranked.get("/page/panel/top?offset=-1")[0] == 400


def test_what_flows_in_makes_up_the_rank_and_what_is_near_is_the_querys(browser, ranked):
    client, name = ranked.client, UNITED[0]
    visit(browser, ranked, f"#particle={name}")
    await_texts(browser, "#near a", [entry.particle for entry in client.near(name).entries])
    await_texts(browser, "#inflow a", SPOKES[:8])
    share = 0.85 * client.value(SPOKES[0]).value / client.value(name).value
    shares = [*[share] * 8, 32 * share, 1 - 40 * share]
    assert texts(browser, "#inflow .number") == [f"{each:.1%}" for each in shares]
    assert len(texts(browser, "#inflow path")) == 10


def test_nothing_is_cut_off_on_a_phone(browser, ranked):
    with on_a_phone(browser):
        visit(browser, ranked, f"#particle={UNITED[2]}")
        await_texts(browser, "#inflow a, #near a", [UNITED[0], UNITED[2]])
        await_text(browser, "#top", UNITED[2])
        click(browser, "#particle summary")
        assert cut_off(browser) == []
        assert texts(browser, "#top td")[2] == f"{ranked.client.value(UNITED[0]).value:#.4g}"


def test_one_slow_window_leaves_the_other_bars_their_length(browser, ranked):
    visit(browser, ranked)
    await_text(browser, "#times", "iterate")
    totals = enumerate([0.01, 0.02, 30, 0.01, 0.01], 1)
    times = [{"window": k, "seconds": {"iterate": t / 2, "total": t}} for k, t in totals]
    script = """const { showTimes } = await import("/page/chart.js");
        showTimes(arguments[0]);
        return [...document.querySelectorAll(".bar")].map(
            bar => [bar.style.width, bar.className, bar.parentNode.nextSibling.textContent])"""
    usual, cut = ["25%", "bar", "10 ms"], ["100%", "bar cut", "30 s"]
    bars = browser.execute_script(script, times)
    assert bars == [usual, usual, cut, ["50%", "bar", "20 ms"], usual]


def test_a_warning_is_in_view_while_the_daemon_is_away_and_no_longer(browser, tmp_path):
    with on_a_phone(browser):
        with Daemon(tmp_path, *HTTP) as daemon:
            daemon.client.write(chain(*SPOKES))
            daemon.client.close_window()
            start = datetime.now(UTC).replace(microsecond=0)
            visit(browser, daemon, f"#particle={SPOKES[1]}")
            await_texts(browser, "#links a", SPOKES[2:3])
        stop = datetime.now(UTC)
        click(browser, "#links a")
        await_text(browser, "#alerts", "does not answer")
        last = re.search(r", at (.*) UTC", texts(browser, "#alerts")[0])[1]
        assert start <= datetime.fromisoformat(f"{last}Z") <= stop + timedelta(seconds=1)
        script = "scrollTo(0, 1e5); return [scrollY, alerts.getBoundingClientRect().top]"
        scrolled, top = browser.execute_script(script)
        assert scrolled > 200 and top == 0
        with Daemon(tmp_path, "--http", daemon.http):
            await_texts(browser, "#links a", SPOKES[3:4])
            assert texts(browser, ".alert:not(noscript)") == []


def test_writes_wait_for_the_timer_and_a_removed_particle_goes(browser, tmp_path):
    with Daemon(tmp_path, *HTTP, "--every", 3600) as daemon:
        daemon.client.write(chain("a", "b", "c"))
        daemon.client.close_window()
        daemon.client.write(Batch().remove_particles(["b"]))
        visit(browser, daemon, "#particle=b")
        await_text(browser, "#waiting", "window 1 ends at write 1. One closes every 3600 s.")
        await_texts(browser, "#links a", ["c"])
        daemon.client.close_window()
        await_texts(browser, "#particle, #waiting", ["window 2 has no particle 'b'", ""])
        assert not browser.find_element(By.ID, "links").is_displayed()
        look_up(browser, "C")
        await_texts(browser, "#found a", ["c"])


def test_the_token_is_the_browsers_password(browser, tmp_path):
    token = "a token: for tests alone"
    (tmp_path / "token").write_text(token)
    with Daemon(
        tmp_path / "data", *HTTP, "--token-file", tmp_path / "token", token=token
    ) as daemon:
        daemon.client.write(Batch().add_links(["a"], ["b"], ["n"]).set_stakes({"n": 9}))
        daemon.client.close_window()
        browser.get(f"http://any:{quote(token, safe='')}@{daemon.http}/#particle=b")
        await_text(browser, "#particle .facts", str(daemon.client.value("b").value))
        await_texts(browser, "#inflow a", ["a"])
        assert "--token-file FILE" in texts(browser, "#particle pre")[0]
        assert not browser.find_element(By.ID, "near-section").is_displayed()


def chain_of_every_verdict():
    blocks = linked_chain(name="<b>chain</b>")
    for link, leaves in ("af", lambda values: [*values[:-1], 1]), ("ag", None), ("ah", list):
        blocks.leaves = leaves
        blocks.block(blocks.link(ANN, *pairs(link)))
        blocks.until(blocks.height + 4)
    return blocks


def test_only_a_match_looks_like_one(browser, tmp_path):
    blocks = chain_of_every_verdict()
    with Node(blocks) as node, Follower(tmp_path, node.url, *HTTP) as follower:
        caught_up(follower, blocks)
        browser.get(f"http://{follower.http}/")
        await_text(browser, "#alerts", "frozen at height 15 differs")
        assert texts(browser, "#heights dd") == ["<b>chain</b>", "25", "25"]
        assert texts(browser, "#audit .badge") == ["pending", "count-only", "mismatch", "match"]
        assert "Differs: the ranks of particles 4 to 5." in texts(browser, "#audit td div")
        assert texts(browser, "#audit .good") == ["match"]
        assert browser.find_element(By.ID, "audit-section").is_displayed()
        with on_a_phone(browser):
            assert cut_off(browser) == []
        with node.lock:
            blocks.leaves = zeros
            for link in "ai", "aj":
                blocks.block(blocks.link(ANN, *pairs(link)))
                blocks.until(blocks.height + 9)
        await_text(browser, "#audit tr:has(.partial)", "sample-match")
        assert "with their ranks" in texts(browser, "#audit tr:has(.partial)")[0]
