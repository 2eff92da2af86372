"""A ClickHouse server, spoken to over HTTP."""

import json
import urllib.error
import urllib.request

from harness.database import PASSWORD
from harness.servers import Server, find_program, free_port


class ClickhouseError(Exception):
    pass


class Clickhouse(Server):
    """The user `mirror` has the usual password, and `default` has none."""

    engine = "clickhouse"

    def command(self) -> list[str]:
        return [find_program("clickhouse-server"), f"--config-file={self.folder / 'config.xml'}"]

    def create(self) -> None:
        rights = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"
        (self.folder / "users.xml").write_text(f"""<yandex>
  <profiles><default><background_pool_size>2</background_pool_size></default></profiles><quotas><default/></quotas>
  <users><default><password/>{rights}</default><mirror><password>{PASSWORD}</password>{rights}</mirror></users>
</yandex>""")
        (self.folder / "config.xml").write_text(f"""<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><http_port>{self.port}</http_port><tcp_port>{free_port()}</tcp_port>
  <path>{self.data}/</path><users_config>users.xml</users_config><mark_cache_size>268435456</mark_cache_size>
  <timezone>Asia/Kathmandu</timezone>
</yandex>""")
        self.start()

    def sql(self, *statements: str) -> list[tuple]:
        """The rows of the last statement."""
        url = f"http://127.0.0.1:{self.port}/?default_format=JSONCompact&output_format_json_quote_64bit_integers=0"
        answer = b""
        for statement in statements:
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    url, statement.encode(), 60
                ) as r:
                    answer = r.read()
            except urllib.error.HTTPError as error:
                raise ClickhouseError(error.read().decode(errors="replace")) from None
        return [tuple(row) for row in json.loads(answer)["data"]] if answer else []

    def is_ready(self) -> bool:
        try:
            return bool(self.sql("SELECT 1"))
        except (OSError, ClickhouseError):
            return False

    def drop_database(self, name: str) -> None:
        self.sql(f"DROP DATABASE IF EXISTS {name}")
