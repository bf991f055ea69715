"""What is wrong at the start gives one line and a status. No secret is ever shown."""
import re
import subprocess
from pathlib import Path

import rig
from rig import Rig, inward, outward, table

load_tests = rig.load_tests

SECRET = "tops3cret"
NAME = 'name = "bridge"\n'
KAFKA = NAME + '[kafka]\nbootstrap.servers = "127.0.0.1:9092"\n'
ROUTE = outward(pattern="orders/#", into="orders")


class Start(Rig):
    def run_bridge(self, *words):
        return subprocess.run([rig.BRIDGE, *words], capture_output=True, text=True,
                              env=rig.ENVIRONMENT, timeout=rig.DEADLINE)

    def expect_refusal(self, words, status, cause):
        with self.subTest(cause):
            done = self.run_bridge(*words)
            self.assertRegex(done.stderr, rf"\Aplait-kafka: .*{cause}.*\n\Z")
            self.assertEqual((done.returncode, done.stdout), (status, ""))
            self.assertNotIn(SECRET, done.stderr)

    def test_bad_arguments(self):
        for words, cause in [([], "--config FILE"), (["--config"], "--config FILE"),
                             (["--confg", "x"], 'did you mean "--config"'),
                             (["--config=a", "--config", "b"], "twice"),
                             (["--config", "absent\n.toml"], "No such file"),
                             (["--config", str(self.folder)], "Is a directory")]:
            self.expect_refusal(words, 2, cause)
        self.assertIn("--config FILE", self.run_bridge("--help").stdout)

    def test_only_the_bridge_loads_librdkafka(self):
        self.assertIn(b"rdkafka", self.run_tool(["ldd", rig.BRIDGE], b""))
        self.assertNotIn(b"rdkafka", self.run_tool(["ldd", rig.PLAIT], b""))

    def test_bad_settings(self):
        def kafka(line):
            return f"{KAFKA}{line}\n{ROUTE}"
        for text, cause in [
            ("", "name: missing"),
            (NAME + ROUTE, "bootstrap.servers"),
            (KAFKA, "there is no route"),
            (KAFKA + ROUTE + ROUTE, ":9: to_kafka.name: .* already in the table at line 4"),
            (KAFKA + ROUTE + 'were = "x"', ':8: unknown key "were" .* did you mean "where"'),
            (KAFKA + ROUTE + 'where = "a >"', ":8: to_kafka.where: "),
            (KAFKA + ROUTE + 'from = "soon"', ":8: to_kafka.from: "),
            (KAFKA + ROUTE + 'key = "{k"', "is not closed"),
            (KAFKA + ROUTE + 'headers = ["x-*"]', "OLD=NEW"),
            (KAFKA + outward(pattern="a/#/b", into="a"), "must be the last level"),
            (KAFKA + outward(pattern="a", into="a/{1}"), "is no Kafka topic"),
            (KAFKA + inward(topics=[]), "topics: name some"),
            (KAFKA + inward(topics="a", into="a/+"), "wildcard"),
            (KAFKA + inward(topics="a", into="$SYS/a"), "the brokers' own"),
            (KAFKA + inward(topics="a", from_="latest"), "expected earliest or now"),
            (kafka("acks = 1"), ":4: kafka.acks: leave it out, as records could be lost"),
            (kafka('"topic.request.required.acks" = 0'), "records could be lost"),
            (kafka("delivery.timeout.ms = 5000"), "records could be lost"),
            (kafka("enable.auto.commit = true"), "once Plait has the record"),
            (kafka('partitioner = "random"'), "lose their order"),
            (kafka('security.protocol = "tls"'), ":4: kafka.security.protocol: Invalid value"),
            (kafka(f'sasl.pasword = "{SECRET}"'), "No such configuration property"),
            (kafka(f"sasl.oauthbearer.config = {SECRET}"), ":4: this line is not valid TOML"),
            (kafka(f'ssl.key.location = "-----BEGIN {SECRET}"'), "the name of a file"),
            (kafka(f"[plait]\npassword = {SECRET}"), ":5: this line is not valid TOML"),
            (kafka(f'[plait]\npassword = "{SECRET}"'), "plait.user: missing"),
            (kafka('[plait]\nbrokers = "nowhere"'), ":5: plait.brokers: .* no port"),
            (kafka("").replace("9092", "port"), ":3: kafka.bootstrap.servers: .* not a number"),
            (kafka("").replace("127", f"me:{SECRET}@127"), "holds no login"),
        ]:
            self.expect_refusal(["--check", "--config", self.file(text)], 2, cause)

    def test_the_manuals_example_and_usual_properties_are_valid(self):
        page = (Path(__file__).resolve().parents[2] / "docs/kafka.md").read_text()
        for text in (re.search(r"```toml\n(.*?)```", page, re.S)[1],
                     f'{KAFKA}acks = "all"\n"linger.ms" = 0.5\nenable.idempotence = true\n{ROUTE}'):
            done = self.run_bridge("--check", "--config", self.file(text))
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_a_failed_start_copies_and_loses_nothing(self):
        self.topic("orders")
        self.mock("deny", "secret", rig.TOPIC_DENIED)
        self.mock("deny", "absent", rig.UNKNOWN_TOPIC)
        self.publish("orders/eu", ["kept"])
        login = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN",
                 "sasl.username": "me", "sasl.password": SECRET}
        token = {**login, "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.config": SECRET,
                 "enable.sasl.oauthbearer.unsecure.jwt": True}
        for routes, settings, cause in [
            ("", {"kafka": {"bootstrap.servers": self.closed_address()}},
             "cannot connect to Kafka at 127.0.0.1:.*Connection refused"),
            ("", {"kafka": {"bootstrap.servers": self.address}}, "the answer is not Kafka's"),
            ("", {"kafka": login}, "SASL"),
            ("", {"kafka": token}, "oauthbearer"),
            ("", {"kafka": {"security.protocol": "ssl", "ssl.ca.location": "absent.pem"}},
             "ssl.ca.location"),
            ("", {"plait": {"brokers": self.closed_address()}}, "Plait: .*refused"),
            ("", {"plait": {"ca": "absent.pem"}}, "Plait: .*absent.pem"),
            (outward("x", pattern="a", into="secret"), {}, "route x: .*secret: .*authorization"),
            (inward("x", topics="absent"), {}, "route x: .*absent: .*Unknown topic"),
            (outward("x", pattern="#", into="orders"), {}, "route x: not every topic .* durable"),
        ]:
            self.expect_refusal(["--config", self.settings(ROUTE + routes, **settings)], 1, cause)
        self.assertEqual(self.records("orders"), [])
        self.bridge(ROUTE)
        self.assertEqual([each["payload"] for each in self.await_records("orders", 1)], ["kept"])

    def test_it_logs_in_to_plait_over_tls(self):
        self.topic("orders")
        certs = ["--dir", str(self.folder)]
        self.run_tool([rig.PLAIT, "certs", "init", *certs], b"")
        self.run_tool([rig.PLAIT, "certs", "broker", "a", "--host", "127.0.0.1", *certs], b"")
        user = self.run_tool([rig.PLAIT, "passwd", "me"], SECRET.encode()).decode()
        self.broker.stop()
        self.start_broker(table("[tls]", cert="a.pem", key="a.key") + user + table(
            "[[rule]]", users="me", allow=["publish", "subscribe"], pattern="orders/#"))
        (self.folder / "password").write_text(SECRET + "\n")
        self.login = ["--ca", str(self.folder / "ca.pem"), "--user", "me", "--password-file",
                      str(self.folder / "password")]
        self.publish("orders/eu", ["hello"])
        me = {"ca": "ca.pem", "user": "me", "password_file": "password"}
        wrong = {"ca": "ca.pem", "user": "me", "password": SECRET + "!"}
        self.expect_refusal(["--config", self.settings(ROUTE, plait=wrong)], 1, "password")
        self.expect_refusal(["--config", self.settings(
            outward(pattern="other", into="orders"), plait=me)], 1, "refused the subscription")
        bridge = self.bridge(ROUTE, plait=me)
        self.await_records("orders", 1)
        bridge.stop()
        self.assertEqual(bridge.log(), "plait-kafka: copying on 1 route\n")
