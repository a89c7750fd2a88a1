"""A graph attention network that finds the communities of a planted-partition graph.

A node's own features are too noisy to classify it well, so the network has to use its neighbours.
"""

import argparse
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn


class GraphAttention(nn.Module):
    """Each head averages a node's neighbours, with weights that it computes for every edge."""

    def __init__(self, inputs, outputs, heads, dropout):
        super().__init__()
        self.project = nn.Linear(inputs, heads * outputs, bias=False)
        self.sender = nn.Parameter(torch.empty(heads, outputs))
        self.receiver = nn.Parameter(torch.empty(heads, outputs))
        self.dropout = nn.Dropout(dropout)
        for parameter in self.parameters():
            nn.init.xavier_uniform_(parameter, gain=nn.init.calculate_gain("leaky_relu", 0.2))

    def forward(self, x, adjacency):
        x = self.project(x).view(len(x), *self.sender.shape).transpose(0, 1)
        sent = torch.einsum("hnf,hf->hn", x, self.sender)
        received = torch.einsum("hnf,hf->hn", x, self.receiver)
        scores = F.leaky_relu(received.unsqueeze(2) + sent.unsqueeze(1), 0.2)
        weights = F.softmax(scores.masked_fill(~adjacency, float("-inf")), dim=-1)
        return torch.matmul(self.dropout(weights), x).transpose(0, 1).flatten(1)


class Network(nn.Module):
    def __init__(self, features, hidden, heads, classes, dropout):
        super().__init__()
        self.first = GraphAttention(features, hidden, heads, dropout)
        self.second = GraphAttention(hidden * heads, classes, 1, dropout)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, adjacency):
        x = F.elu(self.first(self.dropout(x), adjacency))
        return F.log_softmax(self.second(self.dropout(x), adjacency), dim=1)


def planted_partition(nodes, classes, features):
    """A node has about 8 neighbours in its own community and 2 outside it."""
    labels = torch.arange(nodes) % classes
    size = nodes / classes
    chance = torch.where(labels[:, None] == labels, 8 / size, 2 / (nodes - size))
    edges = torch.triu(torch.rand(nodes, nodes) < chance, diagonal=1)
    adjacency = edges | edges.T | torch.eye(nodes, dtype=torch.bool)
    return F.one_hot(labels, features) + torch.randn(nodes, features), adjacency, labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=240)
    parser.add_argument("--classes", type=int, default=4)
    parser.add_argument("--hidden", type=int, default=8)
    parser.add_argument("--heads", type=int, default=4)
    parser.add_argument("--dropout", type=float, default=0.2)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    features = 2 * args.classes
    graph = planted_partition(args.nodes, args.classes, features)
    x, adjacency, labels = (each.to(device) for each in graph)
    train, test = torch.randperm(args.nodes, device=device).tensor_split([args.nodes // 3])

    def build():
        return Network(features, args.hidden, args.heads, args.classes, args.dropout).to(device)

    model = build()
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr, weight_decay=5e-4)
    for epoch in range(1, args.epochs + 1):
        optimizer.zero_grad()
        loss = F.nll_loss(model(x, adjacency)[train], labels[train])
        loss.backward()
        optimizer.step()
        if epoch % 20 == 0:
            print(f"epoch {epoch}, loss {loss.item():.4f}")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.pt")
        torch.save(model.state_dict(), path)
        reloaded = build()
        reloaded.load_state_dict(torch.load(path, map_location=device))

    with torch.no_grad():
        trained, restored = model.eval()(x, adjacency), reloaded.eval()(x, adjacency)

    def accuracy(scores):
        return (scores.argmax(dim=1) == labels)[test].float().mean().item()

    # Without the graph, the best guess is the largest of the features that carry the label.
    print(f"accuracy_without_edges: {accuracy(x[:, : args.classes]):.4f}")
    print(f"accuracy: {accuracy(restored):.4f}")
    print(f"reload_difference: {(trained - restored).abs().max().item():.3g}")


if __name__ == "__main__":
    main()
