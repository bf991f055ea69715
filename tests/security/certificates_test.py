"""`plait certs`, revocation lists at brokers and clients, intermediates, and expiry."""
import re
import shutil
import signal
import ssl
import subprocess

from rig import LISTEN, PLAIT, Rig

RULE = "[[rule]]\nusers = ['*']\nallow = ['publish', 'admin']\npattern = '#'\n"
AUTHORITY = "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign,cRLSign"


class Certificates(Rig):
    def run_here(self, *words, given=""):
        done = subprocess.run(words, cwd=self.folder, input=given, text=True, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def certs(self, *words):
        self.run_here(PLAIT, "certs", *words, "--dir", ".")

    def path(self, name):
        return str(self.folder / name)

    def join(self, name, *parts):
        self.file(name, "".join((self.folder / part).read_text() for part in parts))

    def copy(self, name, to):
        for kind in "pem", "key":
            shutil.copy(self.path(f"{name}.{kind}"), self.path(f"{to}.{kind}"))

    def issue(self, name, issuer, extensions):
        """With OpenSSL and a serial number of 127 bits, so `plait certs` has no record of it."""
        request = self.run_here("openssl", "req", "-new", "-newkey", "ed25519" if issuer == "ca"
                                else "rsa:2048", "-nodes", "-subj", f"/CN={name}",
                                "-keyout", f"{name}.key")
        self.run_here("openssl", "x509", "-req", "-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key",
                      "-set_serial", str(2 ** 126 + next(self.numbers)), "-out", f"{name}.pem",
                      "-extfile", self.file("extensions", extensions), given=request)

    def openssl_list(self, issuer, *revoked, key_id=False):
        self.file("index", "")
        self.file("ca.cnf", "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n"
                            "default_crl_days=7\n[id]\nauthorityKeyIdentifier=keyid")
        ca = "openssl", "ca", "-config", "ca.cnf", "-cert", f"{issuer}.pem", "-keyfile", \
            f"{issuer}.key"
        for name in revoked:
            self.run_here(*ca, "-revoke", f"{name}.pem")
        self.run_here(*ca, "-gencrl", "-out", f"{issuer}.crl", *["-crlexts", "id"] * key_id)

    def serve(self, ca="ca.pem", crl="crl.pem", more=""):
        self.a = self.start("a", f"[tls]\nca = '{ca}'\ncrl = '{crl}'\ncert = 'a.pem'\n"
                                 f"key = 'a.key'\nplain = ['http']\n{more}")
        self.environment |= {"PLAIT_BROKER": self.a.address, "PLAIT_CA": self.path(ca)}

    def reload(self):
        before = self.a.log.read_text().count("reloaded")
        self.a.process.send_signal(signal.SIGHUP)
        self.wait_for(lambda: self.a.log.read_text().count("reloaded") > before)

    def publish(self, *options, holder=None):
        if holder:
            options += "--cert", self.path(f"{holder}.pem"), "--key", self.path(f"{holder}.key")
        return self.plait("pub", "t", "x", *options)

    def setUp(self):
        super().setUp()
        self.certs("init")
        self.certs("broker", "a")

    def test_every_certificate_of_a_name_is_revoked(self):
        for kind, name in ("client", "x"), ("broker", "b"), ("edge", "e"):
            for copy in "first", "second":
                self.certs(kind, name, "--force")
                self.copy(name, f"{name}-{copy}")
            (self.folder / f"{name}.pem").unlink()
            self.certs(kind, name, "--force")
        self.certs("client", "y")
        self.serve(more=RULE)
        self.assertEqual(self.publish(holder="x-first"), "")
        for name in "x", "b", "e":
            self.certs("revoke", name)
            self.reload()
            for holder in name, f"{name}-first", f"{name}-second":
                self.refused(self.publish(holder=holder), "is revoked")
                verdict = subprocess.run(
                    ["openssl", "verify", "-crl_check", "-CAfile", "ca.pem", "-CRLfile", "crl.pem",
                     f"{holder}.pem"], cwd=self.folder, text=True, capture_output=True)
                self.assertIn("certificate revoked", verdict.stderr)
        self.certs("client", "x", "--force")
        for holder in "x", "y":
            self.assertEqual(self.publish(holder=holder), "")

    def test_so_is_one_that_the_folder_has_no_trace_of(self):
        for name in "x", "y":
            self.issue(name, "ca", "extendedKeyUsage=clientAuth")
            self.copy(name, f"{name}-lost")
            (self.folder / f"{name}.pem").unlink()
        self.certs("client", "x", "--force")
        self.certs("revoke", "x")
        self.serve(more=RULE)
        self.refused(self.publish(holder="x-lost"), "is revoked")
        self.assertEqual(self.publish(holder="y-lost"), "")
        self.refused(self.plait("certs", "revoke", "y", "--dir", self.folder), "--force")
        self.certs("revoke", "y", "--force")
        self.reload()
        self.refused(self.publish(holder="y-lost"), "is revoked")

    def settings(self, holder, top, peer, address):
        return (f"{top}\n[tls]\nca = 'ca.pem'\ncert = '{holder}.pem'\nkey = '{holder}.key'\n"
                f"plain = ['http']\n[[peer]]\nname = '{peer}'\naddress = '{address}'\n")

    def test_an_edge_serves_its_clients_and_cannot_be_dialled(self):
        self.serve(more=RULE)
        table = self.run_here(PLAIT, "certs", "edge", "e", "--dir", ".")
        edge = self.start("e", f"role = 'edge'\n{table}plain = ['http']\n"
                               f"[[peer]]\nname = 'a'\naddress = '{self.a.address}'")
        self.assertEqual(self.publish("--broker", edge.address), "")
        for name, top, peer in ("b", "", "e"), ("c", "", "localhost"), ("d", "role = 'edge'", "e"):
            self.certs("broker", name)
            log = self.start(name, self.settings(name, top, peer, edge.address)).log
            self.wait_for(lambda log=log: "only a core broker can be dialled" in log.read_text())

    def test_an_edge_s_certificate_starts_only_that_edge(self):
        def start(name, top):
            text = self.settings(name, f"name = '{name}'\n{top}", "a", self.a.address)
            return self.plait("broker", "--config", self.file("x.toml", text + LISTEN))

        self.serve()
        self.certs("edge", "e")
        self.copy("e", "localhost")
        self.issue("slip", "ca", "extendedKeyUsage=serverAuth,clientAuth\n"
                                 "subjectAltName=DNS:slip,URI:Plait://edge")
        self.issue("user", "ca", "extendedKeyUsage=clientAuth\nsubjectAltName=URI:plait:edge")
        for name in "e", "localhost", "slip":
            self.refused(start(name, ""), "is an edge's, and this is a core broker")
        for name in "localhost", "slip", "user":
            self.refused(start(name, "role = 'edge'"), "does not name this edge")
        self.refused(self.plait("certs", "edge", "anonymous", "--dir", self.folder), "anonymous")

    def test_a_copy_is_revoked_alone(self):
        self.certs("client", "x")
        self.copy("x", "old")
        self.certs("client", "x", "--force")
        self.certs("revoke", "old")
        self.serve(more=RULE)
        self.refused(self.publish(holder="old"), "is revoked")
        self.assertEqual(self.publish(holder="x"), "")

    def test_a_client_shows_a_revoked_broker_no_password(self):
        self.serve(more=RULE + self.run_here(PLAIT, "passwd", "u", given="right"))
        self.environment |= {"PLAIT_USER": "u", "PLAIT_PASSWORD": "right"}
        self.assertEqual(self.publish("--crl", self.path("crl.pem")), "")
        self.certs("revoke", "a")
        self.environment |= {"PLAIT_PASSWORD": "wrong", "PLAIT_CRL": self.path("crl.pem")}
        self.refused(self.publish(), "the broker's certificate is revoked")
        self.wait_for(lambda: "TLS handshake failed" in self.a.log.read_text())
        self.assertNotIn("wrong user name or password", self.a.log.read_text())

    def test_a_running_client_follows_its_list(self):
        self.serve()
        _, log = self.spawn("sub", "t", "--crl", self.path("crl.pem"), until="subscribed")
        self.certs("revoke", "a")
        self.a.process.kill()
        self.a.process.wait()
        settings = (self.folder / "a.toml").read_text().replace("127.0.0.1:0", self.a.address, 1)
        self.spawn("broker", "--config", self.file("a.toml", settings), until="is listening")
        self.wait_for(lambda: "the broker's certificate is revoked" in log.read_text())

    def test_a_client_refuses_a_list_that_says_nothing_of_the_broker(self):
        self.serve()
        self.run_here(PLAIT, "certs", "init", "--dir", "other")
        self.refused(self.publish("--crl", self.path("other/crl.pem")), "has no list from")
        self.refused(self.publish("--crl", self.path("ca.pem")), "status 2.*CRL file")
        self.refused(self.publish("--crl", self.path("absent")), "status 2.*No such file")

    def test_an_intermediate_is_a_ca(self):
        self.run_here("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                      "/CN=root", "-keyout", "root.key", "-out", "root.pem")
        for name in "signing", "sibling":
            self.issue(name, "root", AUTHORITY)
        self.copy("signing", "ca")
        self.certs("broker", "a", "--force")
        self.join("a.pem", "a.pem", "signing.pem", "root.pem")
        self.certs("client", "x")
        self.issue("stranger", "sibling", "extendedKeyUsage=clientAuth")
        self.join("stranger.pem", "stranger.pem", "sibling.pem")
        self.join("both.pem", "signing.pem", "root.pem")
        self.openssl_list("signing")
        self.openssl_list("root")
        self.join("all.crl", "signing.crl", "root.crl")
        self.serve("signing.pem", "all.crl", RULE)
        lists = "--crl", self.path("all.crl")
        self.assertEqual(self.publish(holder="x"), "")
        self.assertEqual(self.publish(*lists, holder="x"), "")
        self.refused(self.publish(holder="stranger"), "does not trust the CA")
        self.refused(self.publish("--ca", self.path("sibling.pem"), holder="x"), "does not trust")
        for key_id in False, True:
            self.openssl_list("root", "signing", key_id=key_id)
            self.join("all.crl", "signing.crl", "root.crl")
            for ca in "root.pem", "signing.pem", "both.pem":
                self.refused(self.publish(*lists, "--ca", self.path(ca), holder="x"),
                             "the broker's certificate is revoked")
        self.reload()
        self.refused(self.publish(holder="x"), "this client's certificate is revoked")

    def test_the_metrics_follow_the_files(self):
        def check():
            shown = re.findall(r'^plait_tls_expiry_timestamp_seconds{file="(\w+)"} (.*)',
                               self.a.page("/metrics"), re.M)
            wanted = {
                key: ssl.cert_time_to_seconds(self.run_here(
                    "openssl", kind, "-noout", date, "-in", file).split("=")[1].strip())
                for key, kind, date, file in (("cert", "x509", "-enddate", "a.pem"),
                                              ("ca", "x509", "-enddate", "ca.pem"),
                                              ("crl", "crl", "-nextupdate", "crl.pem"))}
            self.assertEqual({key: float(value) for key, value in shown}, wanted)

        self.serve()
        check()
        self.certs("init", "--force", "--days", "30")
        self.certs("broker", "a", "--force", "--days", "3")
        self.reload()
        check()
