import unittest

import tinyops


class Values(unittest.TestCase):
    def test_relu(self):
        self.assertEqual(tinyops.relu([-1, 2]), [0, 2])

    def test_scale(self):
        self.assertEqual(tinyops.scale([1, 2], 2), [2, 4])
        tinyops.synchronize()
