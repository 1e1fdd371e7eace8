"""Usage: burst.py URL CONNECTIONS REQUESTS. Prints how many seconds those took, once connected."""

import http.client
import sys
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor


def main() -> None:
    url = urllib.parse.urlsplit(sys.argv[1])
    connections = [http.client.HTTPConnection(url.netloc, timeout=60)
                   for _ in range(int(sys.argv[2]))]
    # Shared, so that a worker which has more of the connections does not finish last.
    requests = iter(range(int(sys.argv[3])))

    def ask(connection: http.client.HTTPConnection) -> None:
        for _ in requests:
            connection.request("GET", url.path, headers={"Accept-Encoding": "gzip"})
            reply = connection.getresponse()
            if not reply.read() or reply.getheader("Content-Encoding") != "gzip":
                sys.exit(f"the reply has status {reply.status}, and is not compressed")

    for connection in connections:
        connection.connect()
    start = time.perf_counter()
    with ThreadPoolExecutor(len(connections)) as pool:
        list(pool.map(ask, connections))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
