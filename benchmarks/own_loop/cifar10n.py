"""Judge each label on a plain view, and train on a hard one: a ResNet from scratch on CIFAR-10N, on any device.

python -m benchmarks cifar10n [--device cuda] [--resnet 18] [--method "ELR 3" --augmentation weak]
python -m benchmarks cifar10n --width 16 --rows 5000 --epochs 40 --batch-size 128    # on a CPU
"""

import argparse

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.own_loop._methods import METHODS, audit_scores
from benchmarks.shared.tasks import data_folder


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.body = nn.Sequential(layer(inputs, outputs, stride), layer(outputs, outputs))
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, images):
        return self.skip(images) + self.body(images)


def layer(inputs, outputs, stride=1, pool=False):
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, *[nn.MaxPool2d(2)] * pool, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def resnet(depth, width):
    a, b, c, d = (width * factor for factor in (1, 2, 4, 8))
    if depth == 9:
        body = [layer(a, b, pool=True), Residual(b, b), layer(b, c, pool=True), layer(c, d, pool=True), Residual(d, d)]
    else:
        sizes = [(a, a), (a, a), (a, b, 2), (b, b), (b, c, 2), (c, c), (c, d, 2), (d, d)]
        body = [Residual(*size) for size in sizes]
    return nn.Sequential(layer(3, a), *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(d, 10))


def augmented(images, strong):
    """A shift and a flip. The strong kind adds a rotation, a shear, changes of colour and a cut-out."""

    def uniform(size, *shape):
        return size * (2 * torch.rand(len(images), *shape, device=images.device) - 1)

    warp = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
    if strong:
        warp[:, :, :2] += uniform(0.2, 2, 2)
    warp[:, :, 0] *= uniform(1, 1).sign()
    warp[:, :, 2] = uniform(4.5, 2).round() / 16
    images = F.grid_sample(images, F.affine_grid(warp, images.shape, False), "nearest", "reflection", False)
    if strong:
        grey = images.mean(1, keepdim=True)
        images = grey.lerp(images, 1 + uniform(0.5, 1, 1, 1)) * (1 + uniform(0.4, 1, 1, 1)) + uniform(0.4, 1, 1, 1)
        inside = (torch.arange(32, device=images.device) - 15.5 - uniform(16, 2, 1)).abs() < 6
        images = images.masked_fill(inside[:, :1, :, None] & inside[:, 1:, None, :], 0)
    return images


def predict(network, images, batch_size):
    with torch.no_grad(), torch.autocast(images.device.type, torch.bfloat16):
        return torch.cat([network.eval()(some) for some in images.split(batch_size)])


def train(network, criterion, images, labels, options):
    """Yields after each epoch."""
    rate, n_steps = 0.2 * (options.batch_size / 512) ** 0.5, options.epochs * -(-len(labels) // options.batch_size)
    optimizer = torch.optim.SGD(network.parameters(), rate, momentum=0.9, nesterov=True, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, n_steps, pct_start=0.1, cycle_momentum=False)
    for _ in range(options.epochs):
        network.train()
        for rows in torch.randperm(len(labels), device=labels.device).split(options.batch_size):
            views = augmented(images[rows], options.augmentation == "strong")
            with torch.autocast(images.device.type, torch.bfloat16):
                loss = criterion(network(views.contiguous(memory_format=torch.channels_last)), labels[rows], rows)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        if options.observe and hasattr(criterion, "observe"):
            rows = torch.arange(len(labels), device=labels.device)
            criterion.observe(predict(network, images, options.batch_size), labels, rows)
        yield


def load(parts, key, device):
    values = torch.from_numpy(np.concatenate([np.load(data_folder() / f"cifar10n/{part}.npz")[key] for part in parts]))
    return values.to(device).permute(0, 3, 1, 2) / 64 - 2 if key == "images" else values.to(device, torch.int64)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--method", choices=METHODS, default="self-correcting")
    parser.add_argument("--observe", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--augmentation", choices=["weak", "strong"], default="strong")
    parser.add_argument("--labels", choices=["label_worst", "label", "true_label"], default="label_worst")
    for name, default in {"resnet": 9, "width": 64, "rows": None, "epochs": 60, "batch-size": 512, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    parts = sorted(file.stem for file in (data_folder() / "cifar10n").glob("train_*.npz"))
    keys = "images", options.labels, "true_label"
    images, labels, true = (load(parts, key, options.device)[: options.rows] for key in keys)
    test_images, test_labels = (load(["test"], key, options.device) for key in ("images", "label"))
    torch.manual_seed(options.seed)
    network = resnet(options.resnet, options.width).to(options.device, memory_format=torch.channels_last)
    criterion, accuracies = METHODS[options.method](len(labels), 10), []
    for epoch, _ in enumerate(train(network, criterion, images, labels, options), 1):
        if epoch % 10 == 0 or epoch > options.epochs - 3:
            right = predict(network, test_images, options.batch_size).argmax(1) == test_labels
            accuracies.append(100 * right.float().mean().item())
            print(f"epoch {epoch}: {accuracies[-1]:.1f}%", flush=True)
    found = audit_scores(criterion, (labels != true).cpu().numpy())
    print(f"last three epochs: {np.mean(accuracies[-3:]):.1f}%", *(f"{name} {found[name]:.2f}" for name in found))


if __name__ == "__main__":
    main()
