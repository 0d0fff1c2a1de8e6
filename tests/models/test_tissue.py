import torch

from neurosweep.models.tissue import TissueMaps


def test_maps_find_fluid_and_grey_matter_whatever_the_gain():
    image = torch.zeros(1, 1, 10, 10)
    image[..., 2:8, :] = 0.8
    image[..., 2, :], image[..., 3, :] = 0.18, 0.62
    fluid, grey = TissueMaps()(image)[0]
    assert (fluid.mean(1).argmax(), grey.mean(1).argmax()) == (2, 3)
    torch.testing.assert_close(TissueMaps()(3 * image - 1), TissueMaps()(image), atol=1e-4, rtol=0)
