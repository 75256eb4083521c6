# SPDX-License-Identifier: BSD-3-Clause
# first-hour is for owners of a card: see doc/first-hour.md. Here it is rehearsed on the model.
if mlx5_model.length() > 0
    first_hour_needs = {'depends': [mlx5_model, o2ctl, test_contract, testpmd]}
    test('first-hour', mlx5_model_run, args: files('test_first_hour.py'),
        kwargs: on_model + first_hour_needs)
    test('first-hour-whole', mlx5_model_run,
        args: [files('first-hour'), '192.0.2.1', '192.0.2.2', '--quick', '--report',
            meson.current_build_dir() / 'first-hour.md'],
        kwargs: on_model + first_hour_needs + {'suite': 'long', 'timeout': 900})
endif
