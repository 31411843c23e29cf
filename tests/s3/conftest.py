import io
import uuid

import boto3
import pytest
from boto3.s3.transfer import TransferConfig
from botocore.config import Config

from tests.support.minio import KEY_ID, SECRET, running_minio


class Bucket:
    """Reached with AWS's own library."""

    def __init__(self, minio):
        self.minio = minio
        self.name = f"b{uuid.uuid4().hex}"
        self.uri = f"s3://{self.name}"
        self.api = boto3.client(
            "s3",
            endpoint_url=minio.url,
            region_name="us-east-1",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            config=Config(proxies={}),
        )
        self.api.create_bucket(Bucket=self.name)

    def put(self, key, content, part_bytes=1 << 30):
        parts = TransferConfig(multipart_threshold=part_bytes, multipart_chunksize=part_bytes)
        content = content.encode() if isinstance(content, str) else content
        self.api.upload_fileobj(io.BytesIO(content), self.name, key, Config=parts)

    def get(self, key):
        return self.api.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        listing = self.api.list_objects_v2(Bucket=self.name)
        return sorted(item["Key"] for item in listing.get("Contents", []))

    def requests(self):
        return self.minio.take_requests(self.name)


@pytest.fixture(scope="session")
def minio():
    with running_minio() as minio:
        yield minio


@pytest.fixture
def bucket(minio):
    return Bucket(minio)


@pytest.fixture(params=["declared", "observed"])
def run_flags(request):
    return ["--no-observe"] if request.param == "declared" else []


@pytest.fixture
def newcomer(team, minio):
    """Makes users who have the store's credentials."""

    def make():
        user = team.user()
        user.env |= minio.env
        return user

    return make


@pytest.fixture
def user(newcomer):
    return newcomer()


@pytest.fixture
def teammate(newcomer):
    return newcomer()
