"""A Hugging Face hub in memory, which the real client reaches without a socket. Its models are tiny and random."""

import hashlib
import re
import string

import httpx2
import torch
import transformers

from raoloss.features import featurizer, pretrained

ENGLISH, MULTILINGUAL = "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUICKER = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = "query : the dog cat bit chased a parcel was late and nobody answered my call".split()  # noqa: SIM905
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys([*WORDS, *string.ascii_lowercase])]
COMMIT = "c" * 40


def save_bert(folder, width, layers=1):
    sizes = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), max_position_embeddings=32, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(width)
        transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer({word: index for index, word in enumerate(VOCABULARY)}).save_pretrained(folder)
    return folder


class Hub:
    def __init__(self, folders):
        self.files = {name: {file.name: file.read_bytes() for file in at.iterdir()} for name, at in folders.items()}
        self.requests, self.is_reachable = [], True

    def downloaded(self):
        return [
            request.url.path for request in self.requests if request.method == "GET" and "safet" in request.url.path
        ]

    def __call__(self, request):
        self.requests.append(request)
        if not self.is_reachable:
            raise httpx2.ConnectError("no route to host")
        name, rest = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(.*)", request.url.path).groups()
        if (files := self.files.get(name)) is None:
            return httpx2.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        tags = {path: hashlib.sha1(content).hexdigest() for path, content in files.items()}
        if rest.startswith("/tree"):
            tree = [{"type": "file", "path": path, "size": len(files[path]), "oid": tags[path]} for path in files]
            return httpx2.Response(200, json=tree)
        if rest.startswith("/resolve"):
            path = rest.rpartition("/")[2]
            return httpx2.Response(200, content=files[path], headers={"X-Repo-Commit": COMMIT, "ETag": tags[path]})
        return httpx2.Response(200, json={"id": name, "sha": COMMIT})


def forget_encoders():
    """As a new process would."""
    featurizer._kept_encoder.cache_clear()
    pretrained._network.cache_clear()
