from datetime import date, datetime, timedelta

import numpy as np
import pytest

from loadflock import InputError, read_weather

DAYS = [date(2024, 7, 12) + timedelta(days=n) for n in range(5)]
MEAN_C = np.array([25, 20, 30, 15, 35])


def daily(header, row):
    def line(day, mean):
        scales = {"c": mean, "lo": mean - 5, "hi": mean + 5}
        others = {f"{name}_f": value * 1.8 + 32 for name, value in scales.items()}
        return row.format(day=day, k=mean + 273.15, **scales, **others)

    return "\n".join([header, *map(line, DAYS, MEAN_C)])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,temperature", "{day},{c}"),
        ("date,temperature", "{day},{c_f}"),
        ("date,t2m", "{day},{k}"),
        ("date,TG", "{day},{c}0"),
        ("Date,HDD (°C),Mean (°C)", "{day},3,{c}"),
        ("Date,Normal temperature,Actual temperature", "{day},3,{c}"),
        ("日期,白天气温,夜间气温", "{day},{hi},{lo}"),
        ("Date,Temp (°F),Temp (°C),Heat index (°C)", "{day},{c_f},{c},45"),
        ("Date,Temp (C)", "{day},{lo} to {hi}"),
        ("Date,Temp (°F),Dew Point (°F),Humidity", "{day:%m/%d/%Y},{c_f},50,80"),
        ("STATION,DATE,PRCP,TMAX,TMIN", "US1,{day},0.1,{hi_f},{lo_f}"),
        ("date,tavg,tmin,tmax,prcp", "{day},{c},0,40,2"),
        ("date,tavg,tmin,tmax", "{day},,{lo},{hi}"),
        ("name,datetime,tempmax,tempmin,temp,feelslike", "Oslo,{day},40,0,{c},3"),
        (
            "日期,天气,最高温度,最低温度,风力",
            "{day.year}年{day.month}月{day.day}日,晴,{hi}℃,{lo}℃,3级",
        ),
        ("日期,气温", "{day:%F} 星期五,{hi}℃ / {lo}℃"),
        ("站号,年,月,日,平均气温(℃)", "58847,{day.year},{day.month},{day.day},{c}"),
        ("STATIONS_ID;MESS_DATUM;RSK;TMK;TXK;TNK", "44;{day:%Y%m%d};0.0;{c};40;0"),
        ("Datum;Temperatur [°C]", "{day:%d.%m.%Y};{c},0"),
        ("日期,平均气温(0.1℃)", "{day:%Y%m%d},{c}0"),
        ("Date,Max Temp (°C),Min Temp (°C),Heat Deg Days (°C)", "{day},{hi},{lo},0"),
        ("latitude,longitude\n52.5,13.4\n\ntime,temperature_2m_mean (°C)", "{day},{c}"),
    ],
)
def test_daily_files(header, row, save):
    found = read_weather(save(daily(header, row)))
    assert found["date"].to_list() == DAYS
    np.testing.assert_allclose(found["temperature_c"], MEAN_C)


def test_hours_in_utc_move_to_the_homes_days(save):
    start = datetime(2024, 7, 11, 16)
    lines = (
        f"{start + timedelta(hours=n):%FT%RZ},{MEAN_C[n // 24] + n % 2 - 0.5}" for n in range(120)
    )
    found = read_weather(save("\n".join(["time,temp_c", *lines])), timezone="Asia/Shanghai")
    assert found.rows() == [(d, c, c - 0.5, c + 0.5) for d, c in zip(DAYS, MEAN_C, strict=True)]


def test_codes_for_missing_are_not_temperatures(save):
    text = daily("date,temp", "{day},{c}") + "\n2024-07-17,-999\n2024-07-18,9999.9\n2024-07-19,M"
    assert read_weather(save(text))["date"].to_list() == DAYS


def winter(header, row):
    celsius = np.random.default_rng(0).uniform(-6, 6, 30).round(1)
    lines = (f"2024-01-{n + 1},{row(c)}" for n, c in enumerate(celsius))
    return "\n".join([header, *lines]), celsius


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("DATE,TG", lambda c: round(10 * c)),
        ("日期,平均气温", lambda c: f"{'零下' * int(c < 0)}{abs(c)}度"),
    ],
)
def test_frost_in_tenths_or_in_words(header, row, save):
    text, celsius = winter(header, row)
    np.testing.assert_allclose(read_weather(save(text))["temperature_c"], celsius)


def test_a_winter_in_fahrenheit_is_not_taken_for_a_summer(save):
    with pytest.raises(InputError, match="--weather-unit"):
        read_weather(save(winter("DATE,TAVG", lambda c: round(1.8 * c + 30))[0]))


def test_a_scale_that_could_be_either_is_asked_for(save):
    path = save("date,temp\n2024-01-01,36\n2024-01-02,41\n2024-01-03,50\n")
    with pytest.raises(InputError, match="--weather-unit"):
        read_weather(path)
    assert read_weather(path, unit="f")["temperature_c"][-1] == pytest.approx(10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("city,temp\nOslo,3\n", "no column of dates"),
        ("date,rain,wind\n2024-01-01,1,2\n", "mean temperatures"),
        (daily("date,temp (C)", "{day},{c}0"), "tenths of a degree"),
        ("date,kwh\n2024-01-01,11\n", "mean temperatures"),
        (daily("date,temp", "{day},{c}") + "\n2024-07-17,2.3.4", 'line 7, column "temp"'),
    ],
)
def test_errors(text, message, save):
    with pytest.raises(InputError, match=message):
        read_weather(save(text))
