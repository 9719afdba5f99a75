import unittest

import tinyops


class Labels(unittest.TestCase):
    def test_one_hot(self):
        self.assertEqual(tinyops.one_hot([1, 0], 2), [0, 1, 1, 0])

    def test_one_hot_of_nothing(self):
        self.assertEqual(tinyops.one_hot([], 2), [])

    def test_smoothing(self):
        self.assertEqual(tinyops.smooth_labels([1], 2, 0.5), [0.25, 0.75])
