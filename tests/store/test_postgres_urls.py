import socket
from urllib.parse import quote

import pytest

from rawrag import Memory
from rawrag.errors import InputError, StoreError
from tests.store import servers
from tests.store.samples import contents, said


def with_path(url, search_path):
    return f"{url}?options=-csearch_path%3D{search_path}"


def test_a_tenant_has_its_own_store_though_its_search_path_ends_in_anothers(postgres, postgres_url):
    postgres.run("CREATE SCHEMA tenant_b", postgres_url.rpartition("/")[2])
    with Memory(postgres_url) as public:
        public.add([said("marigold")], user_id="u")
        with Memory(with_path(postgres_url, "tenant_b,public")) as tenant:
            assert tenant.users() == []
            tenant.add([said("foxglove")], user_id="u")
            assert "marigold" not in tenant.recall("marigold", user_id="u").text
        with Memory(with_path(postgres_url, "tenant_b")) as tenant:
            assert contents(tenant, "u") == ["foxglove"]
            assert tenant.forget(user_id="u") == 1
        assert contents(public, "u") == ["marigold"]


def test_a_tenant_whose_schema_is_missing_is_refused(postgres_url):
    Memory(postgres_url).close()
    with pytest.raises(StoreError, match="'tenant_b', which is missing"):
        Memory(with_path(postgres_url, "tenant_b,public"))


@pytest.fixture(scope="module")
def server(postgres):
    """Listens on a socket in its own folder too."""
    with servers.PostgreSQL() as server:
        server.stop()
        server.command.append(f"--unix_socket_directories={server.folder}")
        server.start()
        yield server


@pytest.mark.parametrize(
    "form",
    [
        "{login}127.0.0.1:{down},127.0.0.1:{port}/{name}",
        "{login}127.0.0.1:{port},127.0.0.1:{down}/{name}?target_session_attrs=read-write",
        "{login}/{name}?host=127.0.0.1,127.0.0.1&port={down},{port}",
        "{login}/{name}?host=127.0.0.1,127.0.0.1&port={port}",
        "{login}/{name}?host=127.0.0.1:{down}&host=127.0.0.1:{port}",
        "{login}{quoted}:{port}/{name}",
        "{login}127.0.0.1:{down},{quoted}:{port}/{name}",
        "{login}/{name}?host={folder}&port={port}",
        "{login}:{port}/{name}?host={folder}",
    ],
)
def test_several_hosts_and_socket_folders(server, form):
    with server.database() as plain, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        url = form.format(
            login=f"postgresql://rawrag:{server.password}@",
            port=server.port,
            down=closed.getsockname()[1],
            folder=server.folder,
            quoted=quote(str(server.folder), safe=""),
            name=plain.rpartition("/")[2],
        )
        with Memory(url) as memory, Memory(plain) as same:
            memory.add([said("marigold")], user_id="u", embed=False)
            assert contents(same, "u") == ["marigold"]
            assert server.password not in repr(memory)


def test_a_password_that_ran_into_a_list_of_hosts_is_not_shown(postgres):
    with pytest.raises(InputError, match="malformed") as caught:
        Memory(f"postgresql://rawrag:at@marigold,x@127.0.0.1:{postgres.port}/postgres")
    assert "marigold" not in str(caught.value)
