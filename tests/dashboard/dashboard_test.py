"""Uses the dashboard in Chromium, on real brokers.

usage: dashboard_test.py PLAIT [unittest's arguments]
"""

import contextlib
import itertools
import json
import re
import signal
import subprocess
import sys
import unittest
from urllib.parse import urlencode

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import rig

# The way through nl fits the budget too. The last broker carries nothing, so it can be killed, and
# its name is one that every JavaScript object has.
TOPOLOGY = """
link = [
  { from = "uk", to = "france", delay = "10ms" },
  { from = "uk", to = "nl", delay = "25ms" },
  { from = "nl", to = "france", delay = "25ms" },
  { from = "nl", to = "constructor", delay = "5ms" },
]
topic = [{ pattern = "flights/#", budget = "400ms" }]
"""
# Three ways that share nothing, of which the direct one loses packets.
LOSSY_TOPOLOGY = """
link = [
  { from = "a", to = "b", delay = "5ms", loss = "10%" },
  { from = "a", to = "c", delay = "10ms" },
  { from = "c", to = "b", delay = "10ms" },
  { from = "a", to = "d", delay = "15ms" },
  { from = "d", to = "b", delay = "15ms" },
]
topic = [{ pattern = "flights/#", budget = "400ms", routing = "coded", paths = 3 }]
"""
MARKUP = "<img src=x onerror=alert(1)><b id=injected>"


class Dashboard(unittest.TestCase):
    plait = None

    @classmethod
    def setUpClass(cls):
        stack = cls.enterClassContext(contextlib.ExitStack())
        cls.lab = rig.Lab(stack, cls.plait, TOPOLOGY)
        feed = cls.lab.folder / "feed.jsonl"
        feed.write_text("".join(f'{{"altitude": {i % 10 * 1000}}}\n' for i in range(30000)))
        cls.lab.keep_running("france", "sub", "flights/#")
        cls.lab.keep_running("uk", "pub", "flights/uk", "--file", feed, "--rate", "100")
        cls.browser = rig.start_browser(stack)

    def setUp(self):
        self.stack = self.enterContext(contextlib.ExitStack())
        self.expected_errors = []
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        self.browser.get_log("performance")

    def tearDown(self):
        errors = [entry["message"] for entry in self.browser.get_log("browser")
                  if entry["level"] == "SEVERE"
                  and not any(re.search(each, entry["message"]) for each in self.expected_errors)]
        self.assertEqual(errors, [])
        events = [json.loads(entry["message"])["message"]
                  for entry in self.browser.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"].startswith(self.url)]
        self.assertIn(self.url + "dashboard/main.js", urls)
        self.assertEqual([url for url in urls if not url.startswith(self.url)], [])

    def open(self, url=None, topic=None):
        self.url = url or self.lab.url("uk")
        self.browser.get(self.url + ("#" + urlencode({"topic": topic}) if topic else ""))

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector, attribute=None):
        """The text or an attribute of each match, read at one moment."""
        return self.browser.execute_script(
            """const [selector, name] = arguments;
            return [...document.querySelectorAll(selector)].map((element) =>
                name ? element.getAttribute(name) : element.innerText ?? element.textContent);""",
            selector, attribute)

    def see(self, selector, pattern):
        return rig.wait_for(lambda: "\n".join(self.all(selector)), re.compile(pattern).search)

    def see_hops(self, kind, *hops):
        rig.wait_for(lambda: set(self.all(f"#map .hop.{kind}", "data-hop")), set(hops).issubset)

    def enter(self, selector, text):
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)

    def create_query(self, name, sql, into):
        self.lab.run("uk", "query", "create", name, sql, "--into", into, "--on", "france")
        self.addCleanup(self.lab.run, "uk", "query", "drop", name)

    def test_map_shows_links_and_a_dead_broker_without_moving(self):
        self.open()
        self.see("[data-link='france uk']", r"1\d(\.\d)? ms, [\d.]+ kB/s")
        rig.wait_for(lambda: len(self.all("#map .link.up")), lambda count: count == 4)
        self.see("#map .tag", r"\d ms.*B/s")
        places = self.all("#map .broker", "transform")
        self.assertEqual(len(set(places)), 4)

        self.lab.control("kill", "constructor")
        self.addCleanup(self.lab.control, "start", "constructor")
        self.see("[data-broker=constructor]", "unreachable")
        self.see("#map .link.down", "constructor – nl: ✕ down")
        self.see("#verdict", "Unreachable: constructor")
        self.assertEqual(self.all("#map .broker", "transform"), places)

    def test_panels_keep_their_width_when_the_page_outgrows_the_window(self):
        self.open()
        self.see("#map", "nl")
        short, long = self.browser.execute_script(
            """document.body.style.contain = "paint";
            return ["50vh", "200vh"].map((height) => {
                document.body.style.height = height;
                return ["#map", "#plot"].map((id) => document.querySelector(id).clientWidth);
            });""")
        self.assertEqual(short, long)

    def test_fifty_brokers_stand_apart_and_one_can_be_picked(self):
        names = [f"site-{number:02}" for number in range(50)]
        logs = rig.start_mesh(self.stack, self.plait, names)
        for name, *words in (("site-49", "sub", "flights/#"),
                             ("site-00", "pub", "flights/uk", "--rate", "100",
                              "--file", self.lab.folder / "feed.jsonl")):
            address = rig.listener(logs[name])
            rig.spawn(self.stack, [self.plait, *words, "--broker", address],
                      stdout=subprocess.DEVNULL)
        self.open(rig.dashboard_url(logs["site-25"]), topic="flights/uk")
        rig.wait_for(lambda: len(self.all("#map .link")), lambda count: count == 49 + 43)
        rig.wait_for(lambda: sorted(self.all("#map .broker.good", "data-broker")), names.__eq__)
        self.see("#routes", r"site-00( → site-\d\d){6,} → site-49 ✓")
        rig.wait_for(lambda: len(self.all("#map .hop.first")) >= 7)
        self.see("#plot .legend", r"site-00 → site-49: [\d.]+ ms")

        boxes = self.browser.execute_script(
            """return [...document.querySelectorAll("#map .broker")].map((broker) =>
                broker.getBoundingClientRect().toJSON());""")
        for a, b in itertools.combinations(boxes, 2):
            self.assertTrue(a["right"] <= b["left"] or b["right"] <= a["left"]
                            or a["bottom"] <= b["top"] or b["bottom"] <= a["top"], (a, b))

        self.find("[data-broker=site-21]").click()
        rig.wait_for(lambda: set(self.all("#map .link:not(.faded)", "data-link")),
                     {"site-14 site-21", "site-20 site-21", "site-21 site-22",
                      "site-21 site-28"}.__eq__)

    def test_keyboard_picks_a_broker_and_keeps_its_place(self):
        self.open()
        self.see("#map", "nl")
        self.find("summary").send_keys(Keys.ENTER)
        self.see("#tables", "france – uk")
        self.find("[data-broker=nl]").send_keys(Keys.ENTER)
        rig.wait_for(lambda: self.all("#tables")[0], lambda text: "france – uk" not in text)
        self.see("#tables", "france – nl")
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("data-broker"), "nl")

    def test_busy_topic_is_picked_with_paths_plot_and_flows(self):
        self.open()
        self.see("#policy", "flights/#: budget 400 ms, adaptive")
        self.see_hops("first", "uk france")
        self.see_hops("spare", "uk nl", "nl france")
        self.see("#routes", r"uk → france ✓ [\d.]+ ms of 400 ms")
        self.see("#plot .budget", "budget 400 ms")
        self.see("#plot .legend", r"uk → france: [\d.]+ ms")
        rig.wait_for(lambda: "".join(self.all("#plot > svg .series", "d")), lambda d: "L" in d)
        self.see("#budgets", r"flights/#\s+✓ holds")
        self.see("#headline", "All budgets hold")

        self.see("#flows", r"flights/uk\s+uk\s+france\s+\w+\s+\S+%")
        self.find("#flows [data-topic='flights/uk']").click()
        self.assertEqual(self.browser.current_url, self.url + "#topic=flights%2Fuk")
        self.browser.refresh()
        self.see("#routes", "uk → france")
        self.assertEqual(self.find("#topic").get_property("value"), "flights/uk")

    def test_bad_topic_spoils_its_own_panel_only(self):
        self.expected_errors = ["api/survey.* 400"]
        self.open(topic="flights/u#k")
        self.see("#plot", "Not available: .*#")
        self.see("#flows", "flights/uk")
        self.enter("#topic", "flights/uk")
        self.see("#routes", "uk → france")

    def test_missed_budget_is_explained(self):
        self.lab.run("uk", "topic", "set", "flights/uk", "--budget", "2ms")
        self.addCleanup(self.lab.run, "uk", "topic", "rm", "flights/uk")
        self.open(topic="flights/uk")
        self.see("#headline", "budgets? missed")
        self.see("#causes", "flights/uk, uk → france: .* budget of 2 ms. No path is fast enough")
        self.see("#routes", "✕ .* of 2 ms")
        self.see("#plot .miss", "×")

    def test_reroute_is_drawn_and_explained(self):
        self.open(topic="flights/uk")
        self.see_hops("first", "uk france")
        self.lab.control("fail", "uk", "france")
        self.addCleanup(self.lab.control, "heal")
        self.see_hops("first", "uk nl", "nl france")
        self.see("#timeline li", r"Reroute flights/# uk → nl → france · was uk → france\s+A link")
        self.see("[data-link='france uk']", "suspect|down")

    def test_lossy_link_is_marked_and_stripes_are_drawn(self):
        lab = rig.Lab(self.stack, self.plait, LOSSY_TOPOLOGY)
        lab.keep_running("b", "sub", "flights/#")
        lab.keep_running("a", "pub", "flights/uk", "--file", self.lab.folder / "feed.jsonl",
                         "--rate", "200")
        self.open(lab.url("c"), topic="flights/uk")
        self.see("#map .tag.lossy", r"! [\d.]+% loss")
        self.see("#map .link.lossy", r"a – b: .* loss, datagrams, [\d.]+% repair")
        rig.wait_for(lambda: set(self.all("#map .link.up", "data-link")),
                     {"a c", "b c", "a d", "b d"}.__eq__)
        self.see("#verdict", r"Links losing packets: a – b\.")
        self.find("summary").click()
        self.see("#tables", r"a – b\s.*datagrams\s+! [\d.]+%\s+[\d.]+%")
        self.see("#routes", "2 stripes and parity · stripe a → .* · stripe a → ")
        self.see_hops("spare", "a d", "d b")

        def direct_hop():
            route = subprocess.check_output(
                lab.command("a", "route", "flights/uk", "--to", "b", "--json"),
                timeout=rig.PATIENCE_S)
            return [path["hops"][0] for path in json.loads(route)["paths"]
                    if path["brokers"] == ["a", "b"]]

        rig.wait_for(direct_hop, lambda hops: hops and hops[0]["transport"] == "datagram"
                     and 0.03 < hops[0]["loss"] < 0.2)

    def test_fallback_is_marked_but_tcp_by_a_setting_is_not(self):
        _, hub = rig.start_broker(self.stack, self.plait, 'name = "hub"')
        for name, address, setting in (
                ("blocked", rig.pass_tcp_only(self.stack, rig.listener(hub)), ""),
                ("plain", rig.listener(hub), "datagrams = false")):
            rig.start_broker(self.stack, self.plait, f"""
                name = "{name}"
                peer = [{{ name = "hub", address = "{address}"{setting and ", "}{setting} }}]""")
        self.open(rig.dashboard_url(hub))
        self.see("#map .link.fallback", "blocked – hub: .*no UDP, TCP")
        self.see("#map .link.up", "hub – plain: .*TCP")
        self.see("#verdict", r"Links fallen back to TCP: blocked – hub\.")

    def test_query_has_placement_and_lag(self):
        self.open()
        self.see("#queries", "plait query create")
        self.create_query("low", 'SELECT altitude FROM "flights/#" WHERE altitude < 3000', "low")
        self.see("#queries", r"low\s+✓ running\s+france.*\s+[\d.]+ m?s\s+[1-9]\d*\s")

    def test_tail_filters_and_explains_a_bad_filter(self):
        self.expected_errors = ["api/tail.* 400"]
        self.open(self.lab.url("nl"))
        self.enter("#tail-filter", "altitude < 2000")
        payloads = rig.wait_for(lambda: self.all("#tail .payload"), lambda rows: len(rows) >= 10)
        self.assertEqual({json.loads(each)["altitude"] for each in payloads}, {0, 1000})
        self.see("#tail li", r"flights/uk.*uk → nl, [\d.]+ ms")

        self.enter("#tail-filter", "altitude < < 3")
        refusal = subprocess.run(self.lab.command("nl", "sub", "#", "--where", "altitude < < 3"),
                                 capture_output=True, text=True, timeout=rig.PATIENCE_S).stderr
        self.assertIn(self.see("#tail-state.bad", r"\w").splitlines()[0], refusal)
        self.assertFalse(self.find("#tail-stop").is_enabled())

    def test_tail_keeps_its_newest_rows_only(self):
        self.open()
        self.find("#tail-start").click()
        self.see("#tail", "flights/uk")
        self.browser.execute_script("window.oldest = document.querySelector('#tail li')")
        rig.wait_for(lambda: self.browser.execute_script("return !window.oldest.isConnected"))
        self.find("#tail-stop").click()
        self.see("#tail-state", "Stopped")
        self.assertEqual(len(self.all("#tail li")), 200)

    def test_markup_stays_text(self):
        topic = f"odd/{MARKUP}"
        self.lab.run("uk", "topic", "set", topic, "--budget", "1s")
        self.addCleanup(self.lab.run, "uk", "topic", "rm", topic)
        self.create_query("__proto__", f"SELECT '{MARKUP}' AS m FROM \"none\"", f"out/{MARKUP}")
        self.open(topic=topic)
        self.enter("#tail-pattern", "odd/#")
        self.see("#tail-state", "Following")
        self.lab.run("france", "pub", topic, MARKUP, "--attr", f"note={MARKUP}")
        for selector in ("#tail b", "#tail .payload", "#tail .quiet", "#policy", "#budgets",
                         "#queries code", "#queries button"):
            self.see(selector, re.escape(MARKUP))
        self.assertEqual(self.all("#injected, main img"), [])

    def test_missing_right_and_lost_broker_are_said(self):
        self.expected_errors = ["api/survey.* 403", "net::ERR_"]
        broker, log = rig.start_broker(self.stack, self.plait, f"""
            anonymous = true
            site = "{MARKUP}"
            rule = [{{ users = ["anonymous"], allow = ["admin"], pattern = "mine/#" }}]""")
        self.open(rig.dashboard_url(log))
        self.see("#headline", "You may not see")
        self.see("#flows", "Not allowed")
        self.see("#map .broker", "local")
        self.see("#queries", "No query")
        self.see("#identity", re.escape(MARKUP))
        broker.kill()
        self.see("#headline", "Cannot reach local")

    def test_another_site_can_neither_read_nor_frame(self):
        self.expected_errors = ["CORS policy", "frame-ancestors", "X-Frame-Options", "net::ERR_",
                                " 403"]
        self.open()
        self.see("#identity", "uk")
        other = rig.serve_other_site(self.stack)
        self.browser.get(other)

        def read(url):
            return self.browser.execute_script(
                "return fetch(arguments[0]).then((answer) => answer.text(), () => null)", url)

        def framed_title(url):
            frame = self.browser.execute_script(
                """const frame = document.createElement("iframe");
                frame.src = arguments[0];
                document.body.append(frame);
                return new Promise((done) => frame.onload = () => done(frame));""", url)
            self.browser.switch_to.frame(frame)
            title = self.browser.execute_script("return document.title")
            self.browser.switch_to.default_content()
            return title

        self.assertIn("Another site", read(other))
        self.assertIsNone(read(self.url + "api/status"))
        self.assertEqual(framed_title(other + "frame"), "Another site")
        self.assertNotIn("Plait", framed_title(self.url))


if __name__ == "__main__":
    Dashboard.plait = sys.argv.pop(1)
    # The lab outlives this process unless the clean-up runs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        unittest.main(verbosity=2)
    finally:
        Dashboard.doClassCleanups()
